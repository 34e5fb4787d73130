"""The constants of running on a cluster."""

# An array of up to so many bytes may come to the client: a future, a Dask array of one chunk, or one that workers fill.
SMALL = 1 << 24
# The bytes of all chunks' partial results of one reduction.
MOST_PARTIALS = 1 << 30
# A smaller array travels inside each task that reads it, and a larger one to each worker once.
INLINE = 1 << 12

# A round may repeat this share of its neighbours' rows, to spare exchanges. Where that comes to fewer bytes than
# `CHEAP`, it costs less than Dask's tasks do, so the share rises, up to all.
REPEATED = 1 / 8
CHEAP = 1 << 18
MOST_RUNS = 2048
# A kernel takes so many time steps, all on the range of the first.
FUSED_STEPS = 64
ROUNDS_BETWEEN_CHECKPOINTS = 128

# The share of the workers' memory up to which arguments, and results, are held there. Larger ones stream through.
HELD = 0.3
# From so many bytes, a worker copies with all its threads.
THREADED_COPY = 1 << 22

PLANS = 16
SECONDS_BETWEEN_LOOKS = 0.2
# A job waits no longer for the progress bar to leave the screen.
SECONDS_FOR_THE_BAR = 5
