"""The instrumented run: which memory each iteration and statement touches."""
