"""Random generators on loan to compiled code, which draws through NumPy's own bit generators, in place.

A call holds a generator's lock, as NumPy's methods do, and gives the generator back whenever Python runs.
"""

import ctypes
import struct
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from offload.errors import InternalError
from offload.ir.generated import CALL_OBJECTS
from offload.memory import capsules

# By name, as NumPy loads its module on first use. Subclasses may override anything, so they are not among these.
_CLASSES = {"numpy.random._generator": "Generator", "numpy.random.mtrand": "RandomState", "random": "Random"}
# Sizes in bytes of NumPy's `bitgen_t`, and in words of a Mersenne Twister's key and position.
_BITGEN, _TWISTER = 40, 625


def is_generator(cls: type) -> bool:
    return _CLASSES.get(cls.__module__) == cls.__name__


@cache
def c_function(name: str) -> int:
    """The address of one of NumPy's distributions or tables, or of the `math` function that Python and NumPy use."""
    if name == "ziggurat":
        return _ziggurat().ctypes.data
    if name.startswith("random_"):
        library = ctypes.CDLL(np.random._generator.__file__)
    else:
        library = ctypes.cdll.ucrtbase if hasattr(ctypes, "windll") else ctypes.CDLL(None)
    return ctypes.cast(library[name], ctypes.c_void_p).value or 0


@cache
def _ziggurat() -> np.ndarray[Any, Any]:
    """NumPy's three tables for normal numbers. Its library does not name them, so they are found by how they start."""
    code = Path(np.random._generator.__file__).read_bytes()
    starts = struct.pack("Q", 0xEF33D8025EF6A), struct.pack("d", 8.683627060801306e-16)
    if -1 in (places := list(map(code.find, (*starts, struct.pack("2d", 1, 0.9771017012676716))))):
        raise InternalError("this NumPy draws normal numbers in an unknown way")
    return np.array([np.frombuffer(code, np.int64, 256, place) for place in places])


class _Spare(ctypes.Structure):
    """NumPy's `aug_bitgen_t`. The older ways to draw a normal number make two at once, and keep one here."""

    _fields_ = (("bitgen", ctypes.c_int64), ("is_set", ctypes.c_int), ("value", ctypes.c_double))


@cache
def _spare_offset() -> int:
    """Where a `RandomState` has its `_Spare`: just after the `bitgen_t` that it points to."""
    sample: Any = np.random.RandomState(0)
    sample.standard_normal()
    for offset in range(0, type(sample).__basicsize__ - ctypes.sizeof(_Spare) + 1, 8):
        spare = _Spare.from_address(id(sample) + offset)
        if (spare.bitgen + _BITGEN, spare.is_set, spare.value) == (id(sample) + offset, *sample.get_state()[3:]):
            return offset
    raise InternalError("this NumPy lays out a `RandomState` in an unknown way")


class Loan:
    """`words` are the addresses of the generator's `bitgen_t` and of its `_Spare`."""

    def __init__(self, generator: Any) -> None:
        self.generator = self._owner = generator
        if isinstance(generator, np.random.Generator):
            bits = generator.bit_generator
            self.lock, self.words = bits.lock, (capsules.pointer_in(bits.capsule, b"BitGenerator"), 0)
        else:
            spare = id(generator) + _spare_offset()
            self.lock, self.words = generator._bit_generator.lock, (spare - _BITGEN, spare)

    def take(self) -> None:
        self.lock.acquire()

    def give_back(self) -> None:
        self.lock.release()


class _PythonsLoan(Loan):
    """`random.Random` is a Mersenne Twister too, so a `RandomState` stands in for it."""

    _twins: ClassVar[WeakKeyDictionary[Any, Any]] = WeakKeyDictionary()

    def __init__(self, original: Any) -> None:
        super().__init__(self._twins.get(original) or self._twins.setdefault(original, np.random.RandomState(0)))
        self.generator, self._spare = original, _Spare.from_address(self.words[1])
        state = (ctypes.c_uint32 * _TWISTER).from_address(ctypes.c_int64.from_address(self.words[0]).value)
        self._state = np.ctypeslib.as_array(state)

    def take(self) -> None:
        super().take()
        self._version, self._state[:], spare = self.generator.getstate()
        self._spare.is_set, self._spare.value = spare is not None, spare or 0.0

    def give_back(self) -> None:
        spare = self._spare.value if self._spare.is_set else None
        self.generator.setstate((self._version, tuple(self._state.tolist()), spare))
        super().give_back()


def loan_of(generator: Any) -> Loan:
    return (_PythonsLoan if type(generator).__module__ == "random" else Loan)(generator)


class Borrower:
    """The loans of one call: those that the binder made, and those of the generators that are made during it."""

    current: ContextVar["Borrower"] = ContextVar("offload borrower")

    def __init__(self) -> None:
        self.loans = WeakSet(each for each in CALL_OBJECTS.get(()) if isinstance(each, Loan))
        self._held: list[Loan] = []

    def _take(self) -> None:
        # Generators may share their bits. One order for all threads rules out a deadlock.
        for _, loan in sorted({id(loan.lock): loan for loan in self.loans}.items()):
            loan.take()
            self._held.append(loan)

    def _give_back(self) -> None:
        while self._held:
            self._held.pop().give_back()

    @staticmethod
    def native(run: Callable[..., Any], *args: Any) -> Any:
        """Run a whole call."""
        token = Borrower.current.set(self := Borrower())
        try:
            self._take()
            return run(*args)
        finally:
            self._give_back()
            Borrower.current.reset(token)

    @staticmethod
    def python(run: Callable[..., Any], *args: Any) -> Any:
        """Run a step of it in Python."""
        (self := Borrower.current.get())._give_back()
        try:
            return run(*args)
        finally:
            self._take()
