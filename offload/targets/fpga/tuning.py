"""Every constant that trades an FPGA's area for speed, or compile time for either."""

# In statements: the most that a short loop is unrolled to, unasked.
UNROLLING_BUDGET = 200
# A longer loop that stores to global memory is a row of its own, to be streamed.
WIDEST_STORE = 9
# The most partial sums of one reduction, and the terms that join the total at a time, so that it does not drift.
MOST_PARTS, SUM_RUN = 64, 1024
# The values by which one kernel may run ahead of the next.
CHANNEL_DEPTH = 64
# The length of a line buffer where the program does not bound its rows, and the longest that a bound may ask for.
USUAL_LINE, LONGEST_LINE = 4096, 1 << 16
# The most elements and rows of a window that is worth its registers and line buffers.
LARGEST_WINDOW, MOST_WINDOW_ROWS = 256, 16
# The largest array, and the largest copy of a table, that go on the chip.
MOST_ON_CHIP_BYTES, MOST_TABLE_BYTES = 1 << 18, 1 << 16
# The most elements that become registers: in any case, and if a memory bank has too few ports for their accesses.
MOST_MULTIPLEXED, MOST_REGISTERS, PORTS_PER_BANK = 16, 1024, 2
# Limits on analyses: the tries at bounding an array's size, and the pairs of accesses that are compared.
MOST_ELIMINATIONS, MOST_PAIRS = 3, 200
# A fixed-point form that has grown so often goes on in whole bits, until a cast stops it or it outgrows the mantissa.
EXACT_CHANGES = 3
