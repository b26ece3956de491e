"""Benchmarks. Run each in the lab: `tests/lab/run .venv/bin/python -m bench.build`."""
