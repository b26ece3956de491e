"""Where the files that ship with nodeimg lie."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]

# A wheel carries the checkout's top-level data inside the package.
_TOP = PACKAGE / "_shipped" if (PACKAGE / "_shipped").is_dir() else PACKAGE.parent

CATALOG = _TOP / "addons"
DOCKERFILE_TEMPLATE = _TOP / "Dockerfile.template"
NODE_FILES = PACKAGE / "node"
ADDONS_SCHEMA = PACKAGE / "config" / "addons.schema.json"


def node_script(*names: str) -> str:
    """These files as one script, for a node that may not have them."""
    return "".join((NODE_FILES / name).read_text() for name in names)
