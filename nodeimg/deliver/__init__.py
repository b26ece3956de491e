"""Layers to an engine, a registry, an archive or a folder."""
