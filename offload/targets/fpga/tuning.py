"""Every constant that trades an FPGA's area for speed, or compile time for either."""

# In statements: the most that a short loop is unrolled to, unasked.
UNROLLING_BUDGET = 200
# The same for a loop over a window's taps, and for one that is written out so that each copy can be simplified.
TAPS_BUDGET, MOST_WRITTEN_OUT = 1000, 4000
# A longer loop that stores to global memory is a row of its own, to be streamed.
WIDEST_STORE = 9
# The most partial sums of one reduction, and the terms that join the total at a time, so that it does not drift.
MOST_PARTS, SUM_RUN = 64, 1024
# The values by which one kernel may run ahead of the next.
CHANNEL_DEPTH = 64
# A FIFO that bypasses other stages must hold their lag too. This is the most that is worth it.
MOST_FIFO_BYTES = 1 << 20
# The length of a line buffer where the program does not bound its rows, and the longest that a bound may ask for.
USUAL_LINE, LONGEST_LINE = 4096, 1 << 16
# The same for the planes of a window with three axes or more.
PLANES = 1 << 16, 1 << 20
# The most axes of a window, and the most stages that one region gains for its loads and stores.
MOST_AXES, MOST_MOVERS = 4, 16
# The most elements and rows of a window that is worth its registers and line buffers.
LARGEST_WINDOW, MOST_WINDOW_ROWS = 256, 16
# The largest array, and the largest copy of a table, that go on the chip.
MOST_ON_CHIP_BYTES, MOST_TABLE_BYTES = 1 << 18, 1 << 16
# And the largest that an `on_chip` hint may ask for.
MOST_HINTED_BYTES = 1 << 22
# The most elements that become registers: in any case, and if a memory bank has too few ports for their accesses.
MOST_MULTIPLEXED, MOST_REGISTERS, PORTS_PER_BANK = 16, 1024, 2
# The most banks of one memory, and the most bytes in all of its replicas.
MOST_BANKS, MOST_REPLICATED_BYTES = 256, 1 << 20
# The stores that wait in registers, which covers a RAM's latency.
FORWARDED = 2
# The most iterations whose sums are interleaved, and the elements of each that are fetched in one burst.
MOST_LANES, BURST = 32, 256
# The widest port to global memory.
PORT_BYTES = 64
# After a failed check, a loop of up to so many iterations runs to its end, whatever the arrays' sizes.
HARMLESS_TRIPS = 1 << 16
# Limits on analyses: the tries at bounding a size, the pairs of accesses compared, and the iterations tried one by one.
MOST_ELIMINATIONS, MOST_PAIRS, MOST_ENUMERATED = 3, 200, 1 << 15
# A fixed-point form that has grown so often goes on in whole bits, until a cast stops it or it outgrows the mantissa.
EXACT_CHANGES = 3
