"""The barriers that a persistent kernel needs, and that CUDA C has only with headers."""

from offload.targets.gpu.nodes import Barriers

# The arrivals add up to 2**31, so the last one flips the counter's top bit, and leaves the rest at 0 for the next time.
# A block that has left after an error never arrives, so the others watch the error record too.
ARRIVAL = "atom.add.release.gpu.u32"
_GRID = f"""\
volatile unsigned* fault = (volatile unsigned*)record;
unsigned before, now, failed = 0, polls = 0, share = blockIdx.x ? 1 : 0x80000001u - gridDim.x;
if (gridDim.x > 1) {{
    asm volatile("{ARRIVAL} %0, [%1], %2;" : "=r"(before) : "l"(counter), "r"(share) : "memory");
    do {{
        if (++polls % 64 == 0) failed = *fault;
        asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(now) : "l"(counter) : "memory");
    }} while (!((before ^ now) >> 31) && !failed);
}}
return follows_checks ? *fault : failed;"""

# A group meets at the whole block's barrier, from wherever it is. One that is done keeps coming until all are.
# Named barriers would do, but compute-sanitizer then reports races.
_GROUP = """\
unsigned all;
do {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.and.pred p, 0, p; selp.u32 %0, 1, 0, p; }"
        : "=r"(all) : "r"((unsigned)is_done) : "memory");
} while (is_done && !all);
return all;"""

BARRIERS = Barriers(_GRID, _GROUP)
