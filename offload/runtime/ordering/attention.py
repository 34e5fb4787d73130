"""The one test that an ordinary call pays for jobs and the profiler."""

# Holds the ledger while it lists a job, and each open profile. While it is empty, a call just binds and runs.
REASONS: set[object] = set()
