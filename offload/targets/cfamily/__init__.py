"""Prints kernels in any dialect of C. It makes no decisions: threads, memory and errors are settled in the IR."""
