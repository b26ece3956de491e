"""The lab's container images, made from Debian roots and conda-forge programs with no engine."""
