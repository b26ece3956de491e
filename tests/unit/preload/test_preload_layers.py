import io
import json
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from nodeimg.image.preload import IMAGES, preload_layers
from nodeimg.oci.documents import read_image
from nodeimg.oci.model import Platform
from nodeimg.support.cache import Cache
from nodeimg.support.errors import NodeimgError
from nodeimg.support.progress import Progress
from nodeimg.support.reference import Reference
from tests.support.images import image_of, index_of, seeded_image, seeded_index, sha256, tar_of


class Builder:
    def __init__(self, folder):
        self.cache = Cache(folder)
        self.fetched = []

    def image(self, name, made):
        for part in (made, *made.children):
            for data in (part.data, *part.blobs):
                self.cache.put(data)
        reference = Reference.parse(f"{name}@{made.digest}")
        read = self.cache.read
        return read_image(reference, Platform("amd64"), read, lambda config: read(config.digest))

    def layers(self, *images, max_layers=100):
        # One worker shows that no job waits for one queued behind it.
        with ThreadPoolExecutor(1) as pool:
            futures = preload_layers(
                images, self._blob, self.cache, pool, pool, Progress(), max_layers
            )
            return [future.result() for future in futures]

    def _blob(self, image, descriptor):
        self.fetched.append(descriptor.digest)
        return self.cache.get(descriptor.digest).path


@pytest.fixture
def builder(tmp_path):
    return Builder(tmp_path)


def files_in(data):
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        return {m.name: tar.extractfile(m).read() for m in tar if m.isfile()}


def snapshots(layers):
    return files_in(layers[-1].path.read_bytes())[f"{IMAGES}/snapshots"].decode().splitlines()


def layout(layers):
    return files_in(files_in(layers[-1].path.read_bytes())[f"{IMAGES}/records.tar"])


def records(layers):
    entries = json.loads(layout(layers)["index.json"])["manifests"]
    return {entry["annotations"]["io.containerd.image.name"]: entry["digest"] for entry in entries}


def test_no_images_no_layers(builder):
    assert builder.layers() == []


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
    listed = {f"{IMAGES}/{line.split()[1]}/fs/data/0" for line in snapshots(layers)}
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
