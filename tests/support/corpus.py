"""The real addons that NODEIMG_CORPUS names."""

import csv
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class CorpusAddon:
    """`hidden` maps each image outside a pod spec to where it is named, such as `args`."""

    name: str
    folder: Path
    kustomization: Path | None
    objects: int
    images: frozenset[str]
    hidden: dict[str, str]

    @property
    def files(self):
        found = self.folder.rglob("*.y*ml")
        return sorted(path for path in found if path.name != "kustomization.yaml")


def corpus_addons(corpus):
    with (corpus / "SOURCES.tsv").open() as file:
        return [_addon(corpus, row) for row in csv.DictReader(file, delimiter="\t")]


def _addon(corpus, row):
    folder = corpus / "addons" / row["name"]
    return CorpusAddon(
        row["name"],
        folder,
        folder / row["kustomize_entry"] if row["kustomize_entry"] else None,
        int(row["objects"]),
        frozenset(row["images"].split()),
        dict(word.removesuffix("]").split("[") for word in row["hidden_images"].split()),
    )
