"""A Bundle to layers."""
