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

# Turns of about 25 ns that an idle worker spins before it sleeps, and that a caller waits before it naps.
WORKER_SPINS = 5000
JOIN_SPINS = 30000
JOIN_NAP_US = 100
# A waiting thread offers its core to others once in this many turns.
YIELD_SPINS = 1024
# Whether every other long fork takes its parts backwards, to start with what is still in the cache.
ALTERNATE_DIRECTION = True

# Forking

# The least work that is worth a thread, and the least that is worth a part of its own.
SEAT_WORK = 12000
PART_WORK = 4000
PARTS_PER_SEAT = 32
# With less work than this for each, threads keep to their own parts: one each, or this many of a sum's tree.
STEALING_WORK = 50000
SUBTREES_PER_SEAT = 8
# The iterations assumed of a loop whose length depends on data: many to decide on threads, few to decide on copies.
MANY_TRIPS = 1000
FEW_TRIPS = 4
# The loops inside an independent loop of at most this length fork too.
SHORT_LOOP = 16
# The most loops of one nest that are cut into parts.
FORKED_LEVELS = 3
# A loop that runs often, and whose iterations cost no more than this, has an inline copy for when it is short.
INLINE_COST = 12
# Filling and merging one element of a thread's copy of a shared array, and the most bytes in all copies.
COPY_COST = 3
COPY_BYTES = 1 << 28
# Elements between two copies, which keep them off each other's cache lines.
COPY_GAP = 128
# Each lane sums 2 ** this many values in a row, and a tree joins those sums.
RUN_LOG2 = 5
# A loop whose iterations hold loops sums in shorter runs, until it has 2 ** this many to share out.
HEAVY_RUNS_LOG2 = 9

# Forks in a loop, which time themselves

# The least work that may turn out to be worth a thread. Forks whose work differs by this factor get the same threads.
LEAST_SEAT_WORK = 3000
LIKE_WORK = 8
# A loop with less work than this does not try threads.
LEAST_TIMED_WORK = 12000
# What it costs to write to a row that another core has, if rows are at least a cache line apart.
ROW_WORK = 100
LINE_BYTES = 64
# A timing spans at least this many forks, and this long, unless it is a trial that has lost this much.
SPELL_FORKS = 16
SPELL_US = 800
TRIAL_LOSS_US = 100
# Fewer threads are not tried if a fork might then take longer than this.
LONGEST_TRIAL_US = 400
# How much faster a trial must be to win, and how many times its loss passes before the next.
TRIAL_MARGIN = 1.04
REST_FOR_LOSS = 48

# Blocks of time steps

# The cache that one thread's wave may fill, and the rows, over all arrays, that go through the steps together.
WAVE_BYTES = 1 << 20
FRONT_BYTES = 16 << 10
# A grid with no more fronts than this stays in the first cache without blocks.
LEAST_FRONTS = 3
# The tiles for each thread, if its rows overflow its cache, and the least work in a tile, before lanes.
TIME_TILES_PER_THREAD = 2
TIME_TILE_WORK = 250_000
# The steps in a block. Wide fronts have more, until the last step lags by this share of a front.
MOST_BLOCK_STEPS = 8
FRONT_ROWS_PER_LAG = 8
# A block of a grid that fits the cache must have this many sweeps, in place of which it forks twice.
LEAST_CACHED_SWEEPS = 6
# The most rows by which a step may lag behind the one before. 0 turns blocks off.
MOST_STEP_SKEW = 24
# Tiles also visit the rows that no stage sweeps, so there may be at most this many for each swept one.
MOST_ROWS_PER_SWEPT = 4

# Wavefronts

LEAST_WAVE_ROWS = 16
# The rows that one thread runs together bring this many times the work that fills one's wait, within these limits.
WAVE_OVERLAP, MOST_WAVE_ROWS, MOST_WAVE_STATEMENTS = 4, 6, 200
# Such rows lag by so many more columns than they must, so that no load waits for a store of the row above.
WAVE_SLACK = 4
# A tile is at least this many times as wide as its slope.
WAVE_SLOPES = 3
# What the fork for one band of rows costs, the least bands for each thread, and the least work in one row of a tile.
BAND_WORK, BANDS_PER_THREAD, TILE_ROW_WORK = 20000, 3, 600

# Nests that go across rows

# A tile's bytes along the rows of the crossed array, and its columns. Its copy then is a small block.
CROSSED_BYTES, TILE_COLUMNS = 512, 224
# Gathers are as fast while the lines that one row crosses take no more of the cache than this.
CROSSED_CACHE_BYTES = 100 << 10
# The shortest side of a nest that is tiled, and the longest of a square that is transposed in registers.
LEAST_TILED_SIDE, MOST_SQUARE_SIDE = 64, 16

# Reductions down columns and along rows

# A part has at least 2 ** this many rows, and more once there are 2 ** that many parts.
PART_ROWS_LOG2, PARTS_LOG2 = 5, 7
# Smaller arrays than this stay in the cache, and are reduced a column at a time.
SPLIT_ELEMENTS = 1 << 16
# A band of rows that is read twice has up to 2 ** this many elements, and between 2 ** these many rows.
BAND_ELEMENTS_LOG2 = 16
LEAST_BAND_LOG2, MOST_BAND_LOG2 = 3, 7
# From this length each row is a stream for the prefetcher. 2 ** this many of its elements stay in the first cache.
LONG_ROW, CHUNK_LOG2 = 256, 11
# The sums that run side by side along rows, and the fewest rows for that.
JAMMED_ROWS, LEAST_JAMMED_ROWS = 8, 256

# Contractions

# The longest side of a tile, the depth of a block, and the most depth in the inner loops of a nest, which is not cut.
TILE_SIDE, TILE_DEPTH, MOST_INNER_DEPTH = 192, 256, 4096
TILES_PER_THREAD = 4
# The most results that a tile of whole rows holds.
MOST_BAND_RESULTS = 1 << 21
# Tiles pay for their packing from so many terms in all, and such a depth.
LEAST_TILED_WORK, LEAST_TILED_DEPTH = 1 << 19, 8
# Columns that must be transposed need so many rows to share them, and so many elements.
LEAST_GATHERED_ROWS, LEAST_GATHERED = 16, 4096
# A longer body would take too long to compile twice.
MOST_TILED_STATEMENTS = 150
# Tiles take the place of BLAS between these numbers of multiply-adds, with registers and sides of at least these sizes.
LEAST_OWN_WORK, MOST_OWN_WORK = 1 << 20, 1 << 31
LEAST_OWN_REGISTER_BYTES, LEAST_OWN_SIDE = 32, 48
# A strip of such a product fills one register in this many.
WIDE_STRIP_SHARE = 8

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

# The iterations assumed of a loop whose length is not constant, and of one whose bounds both come from data.
TYPICAL_TRIPS = 128
RAGGED_TRIPS = 12
# Lanes must cost less than this share of scalar code, and this much less again to displace lanes further in.
LANES_GAIN = 0.85
RIVAL_MARGIN = 0.05
# Longer bodies take too long to compile in lanes.
MOST_LANE_STATEMENTS = 1500
# Lanes multiply the private arrays of an iteration, so these must not be much larger than this. An array with at most
# one extent that may be long is taken to be no larger, with no test.
LANE_ARRAY_ELEMENTS = 1 << 17
LONG_EXTENT = 4096
# The cache that they may fill if the loops inside could have the lanes instead.
LANE_CACHE_BYTES = 32 << 10
# The registers that a strip fills: to hide latency, at most; and for a body without a chain that costs little.
MOST_STRIP_REGISTERS = 4
STREAM_REGISTERS = 2
STREAM_COST = 24
# The registers for a strip that walks down rows, so that it takes several cache lines of each.
COLUMN_REGISTERS = 8
# The registers for a body that calls maths functions, and the most lanes that a gather is worth.
MATHS_REGISTERS = 2
GATHER_LANES = 8
# Beyond this many calls of maths functions, a program inlines no more, so that it compiles quickly.
MOST_INLINED_MATHS = 24
# A body that costs more than this, or carries more variables, has enough to do while it waits.
CHAIN_COST = 150
MOST_CHAINS = 16
# A loop has no unmasked copy if masks add less than this share to its cost.
MASK_TOLERANCE = 0.05
# How many more iterations lanes run than one would, when their loops differ in length or end early.
UNEVEN_WASTE = 2.0
EARLY_EXIT_WASTE = 1.5
# Lanes that gather or divide lose to scalar code once fewer than one in this many are busy.
MOST_LANES_PER_BUSY = 5
# In a loop that works in place, vectors lie across cache lines and wait for recent stores.
LOCKSTEP_PENALTY = 1.5
# A loop that walks down rows asks for the one this far ahead, if its body is too long for the processor to get there.
PREFETCH_ROWS = 8
PREFETCH_COST = 16

# Fission: the iterations in a chunk, the fewest that are worth it, and what lanes must save on each.
CHUNK = 256
SHORTEST_FISSION = 12
FISSION_SAVING = 5.0

# Register tiles: the registers for a row's strip, the most rows, and the groups of rows that share a packed panel.
TILE_REGISTERS = 2
MOST_TILE_ROWS = 8
TILE_GROUPS = 16
# The registers left for what is loaded, and for products.
SPARE_REGISTERS = 4
# An inner loop that costs more than this gains little from sharing its loads.
TILE_COST = 12

# Costs besides those of `analysis.cost`: a step that lanes add, on one register, and a wrong guess at a branch.
OPERATION = 0.5
MISPREDICTION = 3.0
# How often two integers are equal.
RARE = 0.05
# The wait for a load, and for the processor to start again after a wrong guess at a branch.
LOAD_LATENCY = 8.0
RESTART_LATENCY = 24.0
# Moving one element into or out of a vector.
LANE_MOVE = 1.0
MASKED_ACCESS = 1.0
# Starting a lane loop and its tail, and merging one variable across lanes.
LANE_SETUP = 8.0
LANE_MERGE = 8.0
# Operations on vectors of integers that take several instructions.
EMULATED = 3.0
# The instructions of a division that goes by way of floats, and one lane's share of an instruction that gathers.
DIVISION_STEPS = 12
GATHERED = 1.5

# Compile time

# A first build leaves out the versions that its call does not take if that spares this share of the statements, and
# this many. Otherwise it is not worth the chance of a second build.
SPARED_SHARE = 0.2
SPARED_STATEMENTS = 30
# From this many statements, a program's like nests share one function.
LONG_PROGRAM = 3000
# In lines of LLVM's text, the longest function that gets all of LLVM's passes, and that gets any.
MOST_OPTIMISED_LINES = 20_000
MOST_TIDIED_LINES = 80_000

# The bytes of containers that a loop may make before it first looks for garbage.
UNCOLLECTED_BYTES = 1 << 18
