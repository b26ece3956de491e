"""Manifests as people really save them."""

import json

import pytest
import yaml

from tests.support.validation import obj

CLEAN = (
    "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    é😀\n    two\n"
)
VALUE = yaml.safe_load(CLEAN)
WINDOWS = CLEAN.replace("\n", "\r\n")
OTHER = CLEAN.replace("name: a", "name: b")

SAVED = {
    "BOM": CLEAN.encode("utf-8-sig"),
    "CRLF": WINDOWS.encode(),
    "PowerShell's UTF-16": WINDOWS.encode("utf-16"),
    "big-endian UTF-16": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "empty documents": f"---\n---\n# note\n---\n{CLEAN}---\nnull\n...\n".encode(),
    "directive": f"%YAML 1.1\n---\n{CLEAN}".encode(),
    "JSON": json.dumps(VALUE).encode(),
    "JSON with tabs and a BOM": json.dumps(VALUE, indent="\t").encode("utf-8-sig"),
    "JSON in UTF-16": json.dumps(VALUE, indent=4, ensure_ascii=False).encode("utf-16"),
    "flow style": yaml.safe_dump(VALUE, default_flow_style=True, sort_keys=False).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_gives_the_same_bytes_as_the_clean_file(check, form):
    assert check(SAVED[form]).bundle.files == check(CLEAN).bundle.files != {}


def test_lines_are_right_in_utf_16(check):
    assert check(f"{WINDOWS}bad: 1\r\n".encode("utf-16")).error.startswith("app.yaml:9: ")


def test_a_folder_gives_its_manifests_whatever_else_lies_in_it(project):
    folder = "mes modules/été"
    files = {
        f"{folder}/a b.yaml": CLEAN,
        f"{folder}/README.md": "# Notes\n\nRun: this: `now`\n",
        f"{folder}/values.yaml": "replicaCount: 1\nkind: Deployment\nimage: {tag: latest}\n",
        f"{folder}/cluster.yaml": "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n",
        f"{folder}/dashboard.json": '{"panels": []}',
        f"{folder}/empty.yaml": "",
    }
    checked = project(files, [{"name": "app", "manifests": [folder]}])
    assert [body["data"] for body in checked.baked()] == [VALUE["data"]]
    assert [warning.partition(": it holds")[0] for warning in checked.warnings] == [
        f"{folder}/{name}: is skipped" for name in ("cluster.yaml", "dashboard.json", "values.yaml")
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("apiVersion", "apiversion"), "misspelled as 'apiversion'"),
        (CLEAN.replace("apiVersion: v1\n", ""), "apiVersion: is required"),
    ],
)
def test_a_faulty_manifest_in_a_folder_is_never_skipped(project, text, cause):
    assert cause in project({"dir/a.yaml": text, "dir/b.yaml": obj(name="b")}, ["dir/"]).error


def test_a_template_in_a_folder_is_called_one(project):
    files = {"dir/a.yaml": "replicas: {{ .Values.n }}\n", "dir/b.yaml": obj(name="b")}
    what, why = project(files, ["dir/"]).errors
    assert "is a Helm template" in what
    assert "if it is no manifest, move it out" in why


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n<!DOCTYPE html>\n<html lang=en><title>Sign in: GitHub</title>", "is a web page"),
        ("<html><body>Moved</body></html>", "is a web page"),
        ("# Title\n\nSome words.\n", "is plain text"),
        ("replicaCount: 1\n", "valuesFiles"),
        ("apiVersion: v2\nname: a\nversion: 1.0.0\n", "Chart.yaml"),
        ("apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", "a kustomization"),
        (json.dumps([VALUE]), "is a list"),
        (CLEAN.replace("😀", "").encode("cp1252"), "Save it as UTF-8"),
        (CLEAN.encode("utf-16-le"), "Save it as UTF-8"),
        (CLEAN.replace("  name", "\xa0\xa0name"), "no-break spaces"),
        (CLEAN.replace("name: a", "name: 1"), "metadata.name: must be a string | Quote it."),
        (f"{CLEAN}---\n\ufeff{OTHER}", "byte order mark"),
        (CLEAN.replace("apiVersion: ", "apiVersion:\xa0"), "no-break spaces"),
        (f"```yaml\n{CLEAN}```\n", "Markdown"),
        (CLEAN + OTHER, "`---` is missing"),
    ],
)
def test_anything_else_gets_its_cause_named(check, content, cause):
    assert cause in check(content).error


def test_a_file_with_nothing_in_it_is_a_warning(check):
    assert "app.yaml: is empty" in check("# to do\n").warning
