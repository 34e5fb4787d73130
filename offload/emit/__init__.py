"""Writes a section's generated code to a folder: `python -m offload.emit MODULE:name --target fpga -o DIR`."""

from offload.emit.project import project, write

__all__ = ["project", "write"]
