"""What one lowering of a call hands on to the next try."""

from dataclasses import dataclass, field
from typing import Any

from offload.rewrite.core.lineage import Lineage
from offload.rewrite.core.tagged import Storage
from offload.rewrite.core.values import Site


class LowerAgain(Exception):
    """What was just added to `Knowledge` changes code that is lowered already."""


@dataclass
class Knowledge:
    """What earlier lowerings found out too late to use. Keys are the paths of refs."""

    sharing: dict[str, tuple[str, str, bool]] = field(default_factory=dict)
    # The arrays that are taken from one map of their whole file.
    remapped: set[str] = field(default_factory=set)
    # The fields of listed objects that take numbers of several types.
    fields: dict[str, Storage] = field(default_factory=dict)
    # The sites whose lists are written, and the types that their items take.
    lists: dict[Site, Storage] = field(default_factory=dict)
    # The sites and the inputs whose containers are stores.
    promoted: set[Any] = field(default_factory=set)
    # The sites whose text is shown after a write to memory.
    kept_texts: set[Site] = field(default_factory=set)
    # The names of the arrays that are written, so that a helper which reads one is inlined.
    written: set[str] = field(default_factory=set)
    # The sites and kinds of the iterators that are used more than once, and so must keep their place.
    resumed: set[tuple[Site, Any]] = field(default_factory=set)
    # The calls that did not compile, by site and name, and the loops that are compiled when they are reached.
    in_python: set[tuple[Site, str]] = field(default_factory=set)
    deferred: set[Site] = field(default_factory=set)
    # The places whose containers become Python's as soon as they are made.
    handed_over: set[Any] = field(default_factory=set)
    # The recursive helpers that build up a string, and so cannot be compiled for each constant one.
    recurs_on_text: set[object] = field(default_factory=set)
    # Those that return arrays of any shape, which go back through the heap.
    returns_in_heap: set[object] = field(default_factory=set)
    # The variables that a recursion sets, each after the names of its frame.
    cells: set[tuple[frozenset[str], str]] = field(default_factory=set)
    lineage: Lineage = field(default_factory=Lineage)
    # The PyTorch tensors that are written, whose elements must be views.
    written_tensors: set[str] = field(default_factory=set)
    # Whether Python may change a guest that is used afterwards, and so has to do all that is done with guests.
    guests_in_python: bool = False
    # Whether Python is given a progress bar in a loop, and so may read its count there.
    bars_are_read: bool = False
    # Whether the call has a large array: see `short_axes`.
    is_large: bool = False
    # Whether an object is changed after a join, which must then not merge it with another.
    keeps_objects_apart: bool = False
    # Whether strings are arrays of codes. None until there is a reason, and False if the section then fails to compile.
    text_is_data: bool | None = None
    # Those of `promoted` that might have compiled as plain values, and the refusal after which they are tried so.
    preferred: set[Any] = field(default_factory=set)
    refusal: Exception | None = None
    # Why containers were handed over, if that was so that their arrays keep their identity.
    shared_arrays: Exception | None = None
    # The values at which globals were taken as constants; kept for the life of a section.
    settled: dict[str, Any] = field(default_factory=dict)

    def retreat(self, error: Exception) -> None:
        """What was taken as data may select code after all. If neither way compiles, data got furthest."""
        if self.refusal or not (self.text_is_data or self.preferred):
            raise self.shared_arrays or self.refusal or error from None
        self.promoted -= {*self.preferred, *(key[1] for key in self.preferred if isinstance(key, tuple))}
        self.text_is_data, self.refusal = False, error
