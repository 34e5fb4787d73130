"""Every constant that trades one speed for another on a GPU. Those that group a float sum also decide its last bits."""

# The multiprocessors of an H100, for `explain`, `emit` and float sums. Other loops are mapped for the device's own.
MULTIPROCESSORS = 132
WARP = 32
# For each multiprocessor: the threads that it holds, those and the blocks that run at once, and what keeps it busy.
RESIDENT_THREADS = 1024
RUNNING_THREADS, RUNNING_BLOCKS = 256, 2
ENOUGH_THREADS, ENOUGH_TEAMS, ENOUGH_BLOCKS = 512, 16, 4
# The lanes of a warp that take iterations, where there are too few for all.
FEWEST_LANES = 4
# Beyond this many in a launch, blocks take further turns at what is left.
MOST_BLOCKS = 1 << 22

# A loop or an axis up to these lengths is not worth threads, or moving its array to the CPU.
TOO_SHORT_TO_SHARE, SHORT_AXIS = 8, 256
# The iterations in one step of a sequential loop below which the CPU is quicker, and one block beats a launch.
TINY_STEP, SMALL_STEP = 24, 1 << 14
# The second, where no float sum fixes the place. And the CPU's work that equals a block's step, or a byte's move.
SMALL_FREE_STEP, WORK_PER_STEP, WORK_PER_BYTE = 1 << 10, 8000.0, 2.0
# The bytes that could move to the CPU in one turn of a thread, in a turn that a block shares, and in setting out.
TURN_BYTES, SCAN_TURN_BYTES, MOVE_BYTES = 256, 16, 1 << 17
# Persistent kernels pay from so many steps, each with at most so many sequential turns, and bytes in a new array.
MANY_STEPS, MOST_TURNS, MOST_STEP_BYTES = 8, 256, 1 << 24
# Where data decide the sizes of a step's arrays, they pay up to this width.
WIDEST_UNSIZED_STEP = 1 << 21
# They use one block up to this width, and return to the host after so many iterations. Their shared memory.
ONE_BLOCK_STEP, ROUND_WORK, POOL_BYTES = 1 << 12, 1 << 27, 40 << 10
# Overlapped tiling pays from so many steps, of at most so many sweeps. The cells in a block's window, and its bytes.
MANY_TILED_STEPS, MOST_STAGES, WINDOW, WINDOW_BYTES = 16, 8, 1 << 10, 32 << 10
# The cells on each side of a tile, if tiles fill the device.
NARROW_HALO = 64
# The iterations assumed where data decide them: in the cost model, to choose a team, and for steps and streams.
FEW_TRIPS, TYPICAL_ROW, MANY_TRIPS = 16, 64, 256

# Wavefronts: a tile's rows and steps, the steps between two copies to shared memory, and those written out.
WAVE_ROWS, WAVE_WIDTH, WINDOW_STEPS, WAVE_UNROLL = 64, 64, (32, 16), 4
# The elements that the CPU would fetch, update and return in the time of one step.
WAVE_STEP_ELEMENTS = 150

# Teams. The least iterations for each thread of a block: with many more, the rows in flight overflow the cache.
SHARE, SHARE_OF_FEW = 7, 2
SMALLEST_TEAM = 64
# A block is worth that share if it seems no slower than this, beside the best way.
TOLERANCE = 1.5
# A thread holds so many elements of a row, and bytes of all rows. It tests for the row's end once in each run.
ROW_ITEMS, ROW_BYTES, ROW_RUN = 16, 384, 4
# The shortest loop that fission pays for, and the most bytes that an iteration may pass between its parts.
SHORTEST_FISSION, MOST_PASSED_BYTES = 32, 40
# Longer chunks save barriers, and take shared memory: items for each thread, bytes for one loop, and for all.
CHUNK_ITEMS, CHUNK_BYTES, MOST_CHUNK_BYTES = 4, 8 << 10, 20 << 10

# Reductions. More parts fill a larger device, and take longer to merge.
MOST_PARTS = 1 << 12
# A thread adds no more than this many floats in a row, at each of so many inner levels of its tree.
SUM_RUN, SUM_LEVELS = 128, 2
# Without shuffles, one thread merges the results of so many. Results that overflow this shared memory take turns.
FOLD, EXCHANGE_BYTES = 16, 8 << 10
# A part is this many times as long as its bins, which it must clear and add up.
UPDATES_PER_BIN = 8
# Stages pay for their launches from this much work in all, and this row. A very long row gets the whole device.
WORTH_STAGES, LONG_ROW, VERY_LONG_ROW = 1 << 19, 1 << 13, 1 << 17
# A stage has about this many parts, if that leaves each one long enough for a thread, or for a warp.
STAGE_PARTS, SHORTEST_PART, SHORTEST_WARP_PART = 1 << 18, 32, 2048

# Unroll-and-jam hides waits, and takes registers. The heaviest body that gains, and the largest stencil and product.
LIGHT_BODY, LARGEST_STENCIL, LARGEST_TILED_BODY = 40, 160, 24
# The iterations at a time, as a rule and where they share an inner loop's loads; and the loads of a lone thread.
ITEMS_PER_THREAD, SHARING_ITERATIONS, LOADS_IN_FLIGHT = 4, 8, 16
# The iterations at a time of a loop of divisions or roots, and the least of those that pay for a second copy of a run.
OVERLAPPED_CHAINS, LEAST_SPECULATED = 4, 2
# A thread takes so many rows of a stencil; or so many bytes of a column, if that divides its loads by so much.
STENCIL_ROWS, TALL_STRIP_BYTES, TALL_STRIP_SAVING = 4, 64, 3
# A nest of this size gets patches of this width, or, if its axes are this long, strips with a version for the interior.
LARGE_NEST, PATCH_WIDTH, LONG_SIDE = 1 << 21, 16, 256
# Two sweeps take one pass from this size of array and so many passes, if the second reads no more than these columns.
BEYOND_CACHE_BYTES, FEWEST_PASSES, MOST_COLUMNS = 1 << 25, 4, 3
# Outputs from which each thread takes a square of this side. Larger squares load less, and leave fewer blocks.
TILES = ((1 << 22, 8), (1 << 16, 4))
# A block is a square of so many threads. Each takes its rows, and its columns, in runs that one instruction can load.
TILE_THREADS, TILE_RUN = 16, 4
# The bytes of each row that a block stages between two barriers, and its shared memory for all operands.
PANEL_STEP_BYTES, PANEL_BYTES = 64, 24 << 10

# The cost model, in cycles: one instruction of a warp, and a lane's access that no neighbour shares.
INSTRUCTION, STRAY_LOAD, STRAY_STORE = 0.4, 1.3, 3.0
# Rows shorter than this lie so close that their accesses stray less. One that is read again and again costs little.
FAR_APART, REREAD = 24, 1 / 8
# How long a thread waits for one instruction, for the loads of an iteration, and for its team after a shared loop.
LATENCY, MEMORY_WAIT, BARRIER_WAIT, MERGE_WAIT = 4.0, 150.0, 60.0, 200.0
MERGE_INSTRUCTIONS = 40

# A thread's array up to this size stays on the chip, where it is quick, and leaves room for fewer threads.
MOST_PRIVATE_BYTES = 512
# The dead buffers and prepared launches that a call keeps, so that a loop's launches repeat exactly.
MOST_SPARES, MOST_SPARE_BYTES, MOST_PREPARED = 32, 1 << 27, 1 << 12
# The calls, with different numbers or shapes, whose launches a compiled section keeps, and the most launches of each.
MOST_RECORDINGS, MOST_RECORDED = 16, 1 << 13
# The sets of addresses for which a recording keeps its launches prepared.
MOST_PLACEMENTS = 4
# A chain of tasks outlasts a fork from this many operations, for each of so many threads. Chains share these queues.
LONG_CHAIN, CHAIN_THREADS, SIDE_QUEUES = 1 << 14, 1 << 15, 4

# OpenCL: the host waits for the device after this many launches, so that Ctrl-C does not find a long backlog.
LAUNCHES_AHEAD = 16
# CUDA: launches that go straight out to an idle device, and those in a batch, which many loops' periods divide.
EAGER_LAUNCHES, BATCH = 6, 48
# A launch with this many blocks outlasts its overhead, and counts as several when the host limits its lead.
MANY_BLOCKS, WEIGHT_OF_MANY_BLOCKS = 1 << 13, 8
# Copies from this size are worth passing through pinned buffers of this size, on at most so many threads.
STAGED_BYTES, PINNED_BYTES, COPY_THREADS = 1 << 23, 1 << 22, 8
# A read up to this size, as of the error record, is quicker through pinned memory too.
SMALL_COPY_BYTES = 1 << 12
