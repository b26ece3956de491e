import yaml

from tests.support.images import image_of, index_of, seeded_index
from tests.support.sample_images import NODE_LAYER


def pins(project):
    return yaml.safe_load((project.path / "addons.lock").read_text())


def test_pins_move_only_when_named(project, registry):
    one, two = (registry.push(f"{name}:1", seeded_index(0)) for name in ("one", "two"))
    project.configure(images={"extra": [one, two], "local": ["mine:dev"]})
    assert project.json("lock")["changed"]
    old, new = seeded_index(0).digest, seeded_index(1).digest
    assert pins(project)["images"] == {one: old, two: old}
    assert pins(project)["bases"] == {project.base: registry.digest(project.base)}

    for name in ("one", "two"):
        registry.push(f"{name}:1", seeded_index(1))
    assert "up to date" in project.run("lock").stdout
    assert project.json("lock", "--update", one)["changes"] == [
        {"section": "images", "key": one, "old": old, "new": new}
    ]
    project.configure(images={"extra": [one, two]})
    built = project.json("render", "-o", "out", "--locked")
    assert [image["digest"] for image in built["images"]] == [new, old]


def test_one_lock_serves_and_updates_a_matrix_of_bases(project, registry):
    def publish(variant):
        images = [
            image_of([NODE_LAYER], arch=a, config={"User": variant}) for a in ("amd64", "arm64")
        ]
        return registry.push("other:v1.32.0", index_of(images))

    other = publish("old")
    project.run("lock", "--base", other)
    project.run("lock")
    publish("new")
    project.run("lock", "--update")
    assert pins(project)["bases"] == {name: registry.digest(name) for name in (project.base, other)}
    project.run("lock", "--prune")
    assert list(pins(project)["bases"]) == [project.base]
