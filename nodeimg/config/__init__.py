"""addons.yaml to Config."""
