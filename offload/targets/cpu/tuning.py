"""Every constant that trades one speed for another. Costs are in cycles of throughput, roughly."""

# Interrupts

# The cost that a thread runs up between two looks at whether the call should stop.
FUEL = 1 << 22
SIGNAL_INTERVAL_MS = 50
# An innermost loop pays for this much work at a time, so that its iterations hold no test.
STRETCH_COST = 1 << 16
# A loop over an array goes unwatched if an iteration costs no more than this.
UNWATCHED_COST = 16

# The thread pool

# Turns of about 30 ns that an idle worker spins before it sleeps, and that a caller waits before it naps.
WORKER_SPINS = 3000
JOIN_SPINS = 30000
JOIN_NAP_US = 100

# Memory

# Arrays of constant size go on the stack up to these sizes, for one array and for one function.
STACK_ARRAY_BYTES = 8 << 10
STACK_FRAME_BYTES = 64 << 10
# Up to this size, an allocation site keeps its blocks to itself, and reuses them without asking Python.
SMALL_BLOCK_BYTES = 128 << 10
# A large block may serve an array that is this many times smaller.
BLOCK_SLACK = 1.25

# Lanes

# Elements up to this far apart are loaded as runs and shuffled, not one by one.
SHUFFLED_STRIDE = 4
# Arithmetic up to this cost runs even if no lane needs it, to save a branch.
UNGUARDED_COST = 24

# What one operation costs on one register. Those not listed cost `OPERATION`.
OPERATION = 0.5
OPERATIONS = {"div": 4.0, "sqrt": 7.0, "floordiv": 8.0, "mod": 8.0, "likely": 0.0, "bitcast": 0.0}
MATHS_CALL = 30.0
ACCESS = 0.75
BRANCH = 1.0
CALL = 20.0
