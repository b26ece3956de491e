"""What the API server would refuse, and what must not enter an image."""
