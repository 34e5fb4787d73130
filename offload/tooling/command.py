"""How a tool ends when it cannot do what was asked."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from offload.errors import InternalError, OffloadError


class UsageError(OffloadError):
    """A tool was pointed at something that it cannot use."""


@contextmanager
def short_errors() -> Iterator[None]:
    """Exit with status 1 and the message alone. A fault in offload itself keeps its traceback."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has left, as `head` does, and Python's last flush must not fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except InternalError:
        raise
    except OffloadError as error:
        sys.exit(f"error: {error}" if isinstance(error, UsageError) else f"{type(error).__name__}: {error}")
