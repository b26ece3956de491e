"""Config to manifest text: files, URLs, Helm charts and kustomizations."""
