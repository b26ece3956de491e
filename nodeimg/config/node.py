"""The old name of `located`, until sources/helm/render.py imports that."""

from nodeimg.config.located import Located as Node
from nodeimg.config.located import merged

__all__ = ["Node", "merged"]
