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

_GROUP = """\
asm volatile("barrier.sync %0, %1;" :: "r"(number + 1), "r"(threads) : "memory");
return false;"""

_VOTE = """\
unsigned any;
asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; barrier.red.or.pred p, %1, %2, p; selp.u32 %0, 1, 0, p; }"
    : "=r"(any) : "r"(number + 1), "r"(threads), "r"((unsigned)condition) : "memory");
return any;"""

BARRIERS = Barriers(_GRID, _GROUP, _VOTE)
