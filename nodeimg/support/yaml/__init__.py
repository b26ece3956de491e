"""YAML and JSON, read as kubectl reads them."""
