import pytest

from nodeimg.cli.main import run
from nodeimg.oci.model import Platform


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("build", "--tag"),
        ("build -t Upper", "not an image reference"),
        (f"build -t a@sha256:{'0' * 64}", "has a digest"),
        ("build -t a --platform windows/amd64", "not a Linux platform"),
        ("build -t a --platform linux/amd64,linux/arm64", "add --push or -o"),
        ("build -t a --push --offline", "--offline forbids"),
        ("build -t a -o missing/a.tar", "a folder that exists"),
        ("render -o out --platform linux/amd64,linux/arm64", "one platform"),
        ("lock name", "needs --update"),
        ("lock --update --locked", "--locked forbids"),
    ],
)
def test_a_wrong_command_line_is_refused_before_any_work(
    tmp_path, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(tmp_path)
    assert run(arguments.split()) == 2
    assert message in capsys.readouterr().err


def test_platforms_are_normalised_and_sorted():
    platforms = Platform.parse_all(
        ["linux/aarch64, linux/x86_64", "linux/arm64/v8", "linux/arm/v7"]
    )
    assert list(map(str, platforms)) == ["linux/amd64", "linux/arm/v7", "linux/arm64"]
