"""Charts: finding them, and rendering them with the real helm."""
