"""Manifest text, fetched but not yet parsed."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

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
