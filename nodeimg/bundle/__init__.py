"""Config to a checked Bundle: runs sources, validate and plan, with one memo."""
