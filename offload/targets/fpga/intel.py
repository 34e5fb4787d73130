"""OpenCL with Intel's extensions, for `aoc`. Without channels it is also OpenCL C that any device can run."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from offload.ir import nodes as ir
from offload.targets.cfamily.printer import Source, signature
from offload.targets.cfamily.support import Support
from offload.targets.fpga.dialect import INTEL_OPENCL
from offload.targets.fpga.nodes import Launch, Memory, copies, is_unrolled
from offload.targets.fpga.printer import HardwarePrinter, channel_names


@dataclass(frozen=True)
class Part(Source):
    """One launch's kernels in an image, which is known by its kernel named `mark`."""

    mark: str
    launch: Launch


class _IntelPrinter(HardwarePrinter):
    def before_loop(self, loop: ir.For | ir.Loop) -> Iterable[str]:
        if not isinstance(loop, ir.For):
            return
        if loop.hints.name:
            yield f"// loop {self.names.fresh(loop.hints.name)}"
        if is_unrolled(loop):
            yield "#pragma unroll"
            return
        if copies(loop) > 1:
            yield f"#pragma unroll {loop.hints.unroll}"
        if loop.hints.pipeline:
            yield f"#pragma ii {loop.hints.pipeline}"
        if loop.schedule.coalesce > 1:
            yield f"#pragma loop_coalesce {loop.schedule.coalesce}"
        for buffer, distance in loop.schedule.apart:
            yield f"#pragma ivdep{f' safelen({distance})' if distance else ''} array({self.text(buffer)})"

    def memory(self, memory: Memory, declaration: str, initialiser: str) -> Iterable[str]:
        attributes = ["register"] * memory.registers
        if memory.banks > 1:
            attributes.append(f"numbanks({memory.banks}), bankwidth({memory.array.unit})")
        if memory.replicas > 1:
            attributes.append(f"max_replicates({memory.replicas})")
        if attributes:
            declaration += f" __attribute__(({', '.join(attributes)}))"
        return (f"{'const ' if initialiser else ''}{declaration.strip()}{initialiser};",)

    def sent(self, channel: str, value: str) -> str:
        return f"write_channel_intel({channel}, {value});"

    def received(self, channel: str) -> str:
        return f"read_channel_intel({channel})"


def intel_image(launches: Sequence[Launch]) -> Source:
    """All the kernels, as one file. Its name is that of an empty kernel, which tells a built image from any other."""
    support, channels = Support(INTEL_OPENCL), channel_names(launches)
    parts = []
    if channels:
        lines = (
            f"channel {support.stored(channel.type)} {name} __attribute__((depth({channel.depth})));"
            for channel, name in channels.items()
        )
        parts.append("\n".join(["#pragma OPENCL EXTENSION cl_intel_channels : enable", *lines]))
    for unit in (unit for launch in launches for unit in launch.units):
        parameters, body = _IntelPrinter(INTEL_OPENCL, support, unit.body, channels).function(unit.ports)
        parts.append("\n".join([signature(INTEL_OPENCL.kernel.format(name=unit.name), parameters), "{", *body, "}"]))
    text = "\n\n".join([support.text(), *parts])
    code = re.sub(r"^ *//.*\n", "", text, flags=re.MULTILINE)
    mark = f"ol_design_{hashlib.sha256(code.encode()).hexdigest()[:12]}"
    note = "// By this name the host knows that an image was built from these kernels."
    return Source(mark, f"{text}\n\n{note}\n{INTEL_OPENCL.kernel.format(name=mark)}() {{}}\n")
