"""The one typed IR that every target starts from. `docs/architecture.md` describes it."""
