"""Calls: inlined helpers, recursion and host nodes."""
