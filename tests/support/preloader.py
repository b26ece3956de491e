"""Preloading's layers, made from images in memory."""

import io
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from nodeimg.image.preload import Preloader
from nodeimg.oci.documents import read_image
from nodeimg.oci.model import Platform
from nodeimg.support.cache import Cache
from nodeimg.support.progress import Progress
from nodeimg.support.reference import Reference


class Builder(Progress):
    def __init__(self, folder):
        self.cache = Cache(folder)
        self.fetched, self.warnings = [], []

    def warn(self, text):
        self.warnings.append(text)

    def image(self, name, made):
        for part in (made, *made.children):
            for data in (part.data, *part.blobs):
                self.cache.put(data)
        reference = Reference.parse(f"{name}@{made.digest}")
        read = self.cache.read
        return read_image(reference, Platform("amd64"), read, lambda config: read(config.digest))

    @contextmanager
    def preloader(self):
        # One worker shows that no job waits for one queued behind it.
        with ThreadPoolExecutor(1) as pool:
            yield Preloader(self._blob, self.cache, pool, pool, self)

    def layers(self, *images, max_layers=100, packed=()):
        with self.preloader() as work:
            futures = work.layers(images, Platform("amd64"), max_layers, packed)
            return [future.result() for future in futures]

    def _blob(self, image, descriptor):
        self.fetched.append(descriptor.digest)
        return self.cache.get(descriptor.digest).path


def files_in(data):
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        return {m.name: tar.extractfile(m).read() for m in tar if m.isfile()}
