"""`nodeimg completion`."""

from __future__ import annotations

import click


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print the script that completes nodeimg in a shell.

    \b
    For example, in ~/.bashrc:
      eval "$(nodeimg completion bash)"
    """
    from click.shell_completion import shell_complete

    root = ctx.find_root().command
    shell_complete(root, {}, "nodeimg", "_NODEIMG_COMPLETE", f"{shell}_source")
