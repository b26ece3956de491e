"""Moved to api.py."""

from nodeimg.kube.api import schemas_along as schemas_along
