"""Source that no file holds."""

import io
import linecache


def keep_source(file: str, text: str) -> None:
    """Put the text where the compiler and tracebacks look for that of `file`."""
    # `splitlines` would also break at a form feed. With no time of change, `linecache` never looks for the file.
    linecache.cache[file] = len(text), None, io.StringIO(text).readlines(), file
