"""Real kind clusters with no internet. See docs/lab.md."""
