"""Finding the parallelism in plain Python. `docs/discover.md` describes it."""
