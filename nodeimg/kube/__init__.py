"""Knowledge of Kubernetes: YAML rules, schemas, checks, patches and image discovery."""
