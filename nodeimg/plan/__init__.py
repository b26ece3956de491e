"""Addons to the plan that the node carries out at boot."""
