"""Charts and git repositories, made and published with the real tools."""

import base64

from tests.support.cli import run

TEMPLATE = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  version: {{ .Chart.Version | quote }}
  namespace: {{ .Release.Namespace }}
  kubernetes: {{ .Capabilities.KubeVersion.Version }}
  monitored: {{ .Capabilities.APIVersions.Has "example.test/v1/Monitor" | quote }}
  values: {{ toJson .Values | quote }}
"""


def write_chart(folder, version="1.0.0", template=TEMPLATE):
    (folder / "templates").mkdir(parents=True, exist_ok=True)
    (folder / "Chart.yaml").write_text(f'apiVersion: v2\nname: shop\nversion: "{version}"\n')
    (folder / "templates/main.yaml").write_text(template)
    return folder


def package_chart(folder, version="1.0.0", template=TEMPLATE):
    run("helm", "package", write_chart(folder / "source", version, template), "-d", folder)
    return folder / f"shop-{version}.tgz"


def publish_charts(site, *versions, template=TEMPLATE):
    """Adds the versions to a chart repository, and gives its URL."""
    for version in versions:
        package_chart(site.root / "charts", version, template)
    run("helm", "repo", "index", site.root / "charts")
    return site.url("charts")


def commit(repository, files, tag="v1"):
    """Commits the files, moves the tag to that commit, and gives its hash."""
    git = ("git", "-C", repository, "-c", "user.name=t", "-c", "user.email=t@example.test")
    for name, text in files.items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text(text)
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", "--all")
    run(*git, "commit", "--no-gpg-sign", "--message=change")
    run(*git, "tag", "--force", "--no-sign", "--annotate", "--message=tag", tag)
    return run(*git, "rev-parse", "HEAD").stdout.strip()


def require_token(site, token):
    """Lets in only requests that carry the token: in the query, a header or basic auth."""
    basic = base64.b64encode(f"ci:{token}".encode()).decode()

    def guard(request):
        sent = f"{request.path} {request.headers}"
        if token not in sent and basic not in sent:
            return 401, {"WWW-Authenticate": 'Basic realm="test"'}, b""

    site.guard = guard
