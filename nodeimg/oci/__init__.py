"""Knowledge of container images, and none of Kubernetes."""
