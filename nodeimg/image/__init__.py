"""Bundle to layers, and layers to an engine, a registry or an archive."""
