"""Talking to a running kind cluster."""
