"""The one typed IR that every target starts from. `docs/internals/architecture.md` describes it."""
