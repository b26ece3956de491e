"""Small charts, and Helm 3 and 4 as a user runs them."""

import json

import yaml

from tests.support.cli import run

HELMS = ("helm3", "helm")


def chart(name, *templates, crds=(), values=None):
    """The files of a chart in the folder `name`. A template is text, or an object."""
    files = {f"{name}/Chart.yaml": {"apiVersion": "v2", "name": name, "version": "1.0.0"}}
    for number, template in enumerate(templates):
        text = template if isinstance(template, str) else as_yaml(template)
        files[f"{name}/templates/{number:03}.yaml"] = text
    if crds:
        files[f"{name}/crds/crds.yaml"] = list(crds)
    if values:
        files[f"{name}/values.yaml"] = values
    return files


def as_yaml(body):
    """With every string quoted, as Go's YAML reader takes more words for booleans than Python's."""
    return f"# an object\n{json.dumps(body, indent=1)}\n"


def hook(body, events, weight=0, policy=None):
    annotations = {"helm.sh/hook": events, "helm.sh/hook-weight": str(weight)}
    if policy:
        annotations["helm.sh/hook-delete-policy"] = policy
    return {**body, "metadata": {**body["metadata"], "annotations": annotations}}


class Helm:
    def __init__(self, program, kubeconfig, namespace):
        self._argv = (program, "--kubeconfig", kubeconfig, "--namespace", namespace)
        home = str(kubeconfig.with_name("helm"))
        names = ("HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR")
        self._env = dict.fromkeys(names, home)

    def __call__(self, *argv, **options):
        return run(*self._argv, *argv, env=self._env, **options)

    def json(self, *argv):
        return json.loads(self(*argv, "--output=json").stdout)

    def manifest(self, release):
        return list(filter(None, yaml.safe_load_all(self("get", "manifest", release).stdout)))
