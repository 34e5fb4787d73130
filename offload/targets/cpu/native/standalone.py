"""A program and the shared native code as one object file, which needs C's library and no Python."""

import re
from pathlib import Path

from offload.targets.cpu import native, toolchain


def object_code(program: str, prefix: str) -> bytes:
    """All that it defines or needs from `offload-library.h` has a name that starts with the prefix."""
    own, shared = Path(__file__).with_suffix(".ll").read_text(), native.source()
    for name in re.findall(r"^define .*(@[\w.]+)\(", own, re.MULTILINE):
        shared = re.sub(rf"^define .*{name}\((?s:.*?)^}}", "", shared, count=1, flags=re.MULTILINE)
    names = r"@(?:library\.|PyThread_|offload\.(?=pool\(|unique\())(?=\w+\()"
    sources = [re.sub(names, f"@{prefix}", source) for source in (shared + own, program)]
    return toolchain.linkable(sources, [f"{prefix}pool", f"{prefix}unique"])
