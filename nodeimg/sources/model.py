"""What fetching gives (manifest text, not yet parsed), and what a chart may know while it runs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from nodeimg.kube.model import Json
from nodeimg.support.errors import Location, Problem

WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)", re.IGNORECASE)


@dataclass(frozen=True)
class Manifest:
    """`at` is where the text starts.

    `public`: an anonymous URL serves these very bytes, so a Secret in them is no secret.
    `from_chart`: Helm rendered it, so hook annotations count and `${vars.*}` is already filled.
    `from_crds`: it is a file in a chart's crds/, which Helm installs first and never owns.
    `swept`: a folder or glob took it in, so it may be no manifest at all.
    """

    data: bytes = field(repr=False)
    at: Location
    public: bool = False
    from_chart: bool = False
    swept: bool = False
    from_crds: bool = False


@dataclass(frozen=True)
class Origin:
    """Where manifests came from, for the image's record: no credential and no absolute path."""

    kind: str
    location: str
    version: str | None = None
    digest: str | None = None


@dataclass(frozen=True)
class Release:
    """What Helm keeps of an installed chart.

    `record` is the JSON that Helm stores, less its times and status. As in a manifest, a
    placeholder in it is the user's, and text of the chart's that looks like one is escaped.
    """

    name: str
    namespace: str
    record: bytes = field(repr=False)


@dataclass(frozen=True)
class Fetched:
    """`release` is there for a chart, unless `helm install` would refuse its objects."""

    manifests: tuple[Manifest, ...]
    origins: tuple[Origin, ...]
    release: Release | None = None
    warnings: tuple[Problem, ...] = ()


@dataclass(frozen=True, order=True)
class ApiKind:
    """A kind as the API server's discovery lists it."""

    api_version: str
    name: str
    plural: str
    namespaced: bool


@dataclass(frozen=True)
class Lookup:
    """The arguments of Helm's `lookup`. An empty namespace or name stands for any."""

    api_version: str
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {'/'.join(filter(None, (self.namespace, self.name or '*')))}"


@dataclass(frozen=True)
class ClusterView:
    """The cluster as a chart will find it.

    `built_in` gives the kinds of that release of Kubernetes, and `added` has the other addons'.
    """

    kubernetes: str
    built_in: Callable[[], Iterable[ApiKind]]
    added: frozenset[ApiKind]
    find: Callable[[Lookup], list[Json]]
