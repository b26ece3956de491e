import json
import random

import pytest

from nodeimg.image.snapshots import IMAGES, WORTH_A_SNAPSHOT
from nodeimg.support.errors import NodeimgError
from tests.support.images import image_of, index_of, seeded_image, seeded_index, sha256, tar_of
from tests.support.layers import file, layer_of
from tests.support.preloader import Builder, files_in


@pytest.fixture
def builder(tmp_path):
    return Builder(tmp_path)


def snapshots(layers):
    return files_in(layers[-1].path.read_bytes())[f"{IMAGES}/snapshots"].decode().splitlines()


def layout(layers):
    return files_in(files_in(layers[-1].path.read_bytes())[f"{IMAGES}/records.tar"])


def records(layers):
    entries = json.loads(layout(layers)["index.json"])["manifests"]
    return {entry["annotations"]["io.containerd.image.name"]: entry["digest"] for entry in entries}


def test_records_carry_every_name_and_the_true_documents(builder):
    made = seeded_index(1)
    layers = builder.layers(builder.image("nginx:1", made), builder.image("quay.io/a/b", made))
    names = ["docker.io/library/nginx:1", f"docker.io/library/nginx@{made.digest}"]
    assert records(layers) == dict.fromkeys([*names, f"quay.io/a/b@{made.digest}"], made.digest)
    amd64 = made.children[1]
    blobs = {name: data for name, data in layout(layers).items() if name.startswith("blobs/")}
    documents = (made.data, amd64.data, amd64.blobs[0])
    assert blobs == {f"blobs/sha256/{sha256(data)[7:]}": data for data in documents}


@pytest.mark.parametrize("platform", [None, {}, {"variant": "v3"}])
def test_an_index_that_would_lead_containerd_to_a_missing_manifest_is_left_out(builder, platform):
    ours, other = seeded_image(1), seeded_image(2)
    if platform is None:
        other.platform.clear()
    else:
        other.platform.update(platform)
    made = index_of([ours, other])
    layers = builder.layers(builder.image("a.test/app", made))
    assert records(layers) == {f"a.test/app@{made.digest}": ours.digest}


def test_images_with_the_same_layers_share_a_root_filesystem(builder):
    tars = [tar_of({"f": b"1"})]
    first, second = image_of(tars), image_of(tars, compression="zstd", config={"User": "1"})
    layers = builder.layers(builder.image("a:1", first), builder.image("b:1", second))
    assert (len(layers), len(snapshots(layers)), len(records(layers))) == (2, 1, 4)


def test_an_image_without_layers_gets_records_alone(builder):
    layers = builder.layers(builder.image("a:1", image_of([])))
    assert (len(layers), snapshots(layers), len(records(layers))) == (1, [], 2)


def test_small_images_are_grouped_past_the_limit(builder):
    sizes = [100, 90_000, 200, 300, 80_000, 400]
    images = [builder.image(f"a:{n}", seeded_image(n, size=n, layers=1)) for n in sizes]
    layers = builder.layers(*images, max_layers=4)
    held = [files_in(layer.path.read_bytes()) for layer in layers[:-1]]
    assert [[len(data) for data in files.values()] for files in held] == [
        [100, 200, 300, 400],
        [90_000],
        [80_000],
    ]
    listed = {f"{IMAGES}/{line.split()[2]}/fs/data/0" for line in snapshots(layers)}
    assert listed == {name for files in held for name in files}


def test_a_warm_call_fetches_nothing_and_a_damaged_layer_is_made_again(builder):
    image = builder.image("a:1", seeded_image(1))
    cold = builder.layers(image)
    builder.fetched.clear()
    assert (builder.layers(image), builder.fetched) == (cold, [])
    cold[0].path.write_bytes(b"damaged")
    assert builder.layers(image) == cold
    assert sha256(cold[0].path.read_bytes()) == cold[0].diff_id


def test_a_bad_layer_names_its_image(builder):
    with pytest.raises(NodeimgError, match=r"cannot unpack a\.test/app:1: .*\n.*images\.skip"):
        builder.layers(builder.image("a.test/app:1", image_of([b"not a tar" * 99])))


def big(seed):
    return tar_of({f"big{seed}": random.Random(seed).randbytes(WORTH_A_SNAPSHOT)})


def test_layers_that_images_share_are_carried_once(builder):
    shared, more = big(1), big(2)
    stacks = {"a": [shared], "b": [shared, more], "c": [shared, more], "whole": []}
    made = {name: image_of([*tars, tar_of({name: b"1"})]) for name, tars in stacks.items()}
    made["alone"] = image_of([shared])
    layers = builder.layers(*(builder.image(f"{name}:1", one) for name, one in made.items()))
    held = [
        name.rpartition("/")[2] for one in layers[:-1] for name in files_in(one.path.read_bytes())
    ]
    assert held == ["big1", "a", "big2", "b", "c", "whole"]
    rows = [line.split() for line in snapshots(layers)]
    assert [row[0] for row in rows] == ["0", "1", "1", "2", "2", "0"]
    assert rows[0][1] == sha256(shared) == rows[1][3] == rows[2][3]
    assert rows[2][1].startswith("shared-") and rows[3][3] == rows[4][3] == rows[2][1]


def test_a_small_shared_layer_gets_no_snapshot_of_its_own(builder):
    made = [image_of([tar_of({"small": b"1"}), big(seed)]) for seed in (1, 2)]
    layers = builder.layers(*(builder.image(f"a:{n}", one) for n, one in enumerate(made)))
    assert [len(line.split()) for line in snapshots(layers)] == [3, 3]


def test_a_packed_image_keeps_its_blobs_and_so_does_the_image_below_it(builder):
    low, top = tar_of({"low": b"1"}), tar_of({"top": b"2"})
    made = [image_of([low, top]), image_of([low]), image_of([top])]
    images = [builder.image(f"a:{n}", one) for n, one in enumerate(made)]
    layers = builder.layers(*images, packed=[images[0].reference])
    assert [line.split()[1] for line in snapshots(layers)] == [sha256(top)]
    assert set(records(layers).values()) == {made[2].digest}
    packed = files_in(layers[-2].path.read_bytes())
    assert {*made[0].blobs, *made[1].blobs, made[0].data} < set(packed.values())
    assert len(files_in(layers[-1].path.read_bytes())[f"{IMAGES}/names"].split()) == 6


@pytest.mark.parametrize(("owner", "warnings"), [({"uid": 65535}, 0), ({"gid": 65536}, 2)])
def test_every_build_names_an_image_that_a_rootless_engine_cannot_load(builder, owner, warnings):
    image = builder.image("a.test/app:1", image_of([layer_of([file("f", **owner)])]))
    for _ in ("cold", "warm"):
        builder.layers(image)
    assert len(builder.warnings) == warnings
    assert all("a.test/app:1" in text and "65536" in text for text in builder.warnings)
