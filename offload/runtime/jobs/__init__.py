"""Work in the background: `launch`, and the `@host` functions that start it."""
