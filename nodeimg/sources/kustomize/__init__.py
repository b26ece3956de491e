"""Kustomizations: gathering what they read, and building them with the real tool."""
