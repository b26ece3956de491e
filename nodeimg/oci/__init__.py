"""Registries, tars and the engine. Knows no Config, and nothing of Kubernetes."""
