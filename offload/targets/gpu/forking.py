"""Device drivers after `fork`. A child inherits a driver's state without its threads, so a call to it may hang."""

import os

_started: set[str] = set()
_inherited: set[str] = set()


def note_started(driver: str) -> None:
    _started.add(driver)


def why_unusable(driver: str) -> str | None:
    if driver not in _inherited:
        return None
    return (
        f"this process was forked from one that had started {driver}, which does not work after a fork: "
        'start workers with `multiprocessing.get_context("spawn")`, or before the first use of a device'
    )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _inherited.update(_started))
