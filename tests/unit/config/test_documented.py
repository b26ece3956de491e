"""Every addons.yaml that the documentation shows, or that examples/ holds, loads."""

import json
import re
from pathlib import Path
from textwrap import dedent

import pytest
import yaml

from nodeimg.config.load import load_config
from nodeimg.support.resources import ADDONS_SCHEMA

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")]
TOP_KEY = re.compile(
    r"^(kubernetes|base|extends|vars|inputs|boot|addons|images|files):", re.MULTILINE
)
OTHER_FILE = re.compile(r"^(apiVersion|format|jobs|summary|versions):", re.MULTILINE)


def blocks():
    for page in sorted(PAGES):
        text = page.read_text()
        for match in re.finditer(r"^ *```ya?ml\n(.*?)^ *```", text, re.MULTILINE | re.DOTALL):
            block = dedent(match[1])
            if TOP_KEY.search(block) and not OTHER_FILE.search(block):
                line = text.count("\n", 0, match.start()) + 1
                yield pytest.param(block, id=f"{page.relative_to(ROOT)}:{line}")


@pytest.mark.parametrize("block", list(blocks()))
def test_a_block_in_the_documentation_loads(work, block):
    data = yaml.safe_load(block)
    long_forms = [addon for addon in data.get("addons", ()) if isinstance(addon, dict)]
    named = [file["from"] for file in data.get("files", ())]
    named += [patch.get("path") for addon in long_forms for patch in addon.get("patches", ())]
    named += [a["script"]["path"] for a in long_forms if isinstance(a.get("script"), dict)]
    for name in filter(None, named):
        work.write(f"team/{name}{'a' if name.endswith('/') else ''}", "a: b")
    if "extends" in data:
        inherited = [{"name": a["name"], "helm": {"chart": "c"}} for a in long_forms if "name" in a]
        work.write(f"team/{data['extends']}", {"addons": inherited})

    config = load_config(str(work.write("team/addons.yaml", block)), progress=work.progress)

    dropped = [addon for addon in long_forms if addon.get("enabled", True) is not True]
    assert len(config.addons) >= len(data.get("addons", ())) - len(dropped)
    assert work.progress.said == []


def test_the_reference_names_every_key():
    def keys(part):
        if isinstance(part, dict):
            yield from part.get("properties", ())
            for inner in part.values():
                yield from keys(inner)

    text = (ROOT / "docs" / "addons-yaml.md").read_text()
    schema = json.loads(ADDONS_SCHEMA.read_text())
    assert [k for k in keys(schema) if not re.search(rf"[`.]{k}`|\b{k}: ", text)] == []


def test_the_examples_load(work):
    examples = sorted(ROOT.glob("examples/**/addons*.yaml"))
    assert examples
    for example in examples:
        assert load_config(str(example), progress=work.progress).addons
