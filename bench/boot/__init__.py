"""Time from `kind create cluster` to every addon ready, beside the other ways to get there."""
