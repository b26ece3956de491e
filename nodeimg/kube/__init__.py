"""Kubernetes objects, their patches and the images that they name. Knows no Config."""
