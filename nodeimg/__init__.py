"""Bake addons and their container images into a kind node image."""

__version__ = "0.1.0"
