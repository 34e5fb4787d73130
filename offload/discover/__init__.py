"""Finding the parallelism in plain Python. `docs/reference/discover.md` describes it."""
