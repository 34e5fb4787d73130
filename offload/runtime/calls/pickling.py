"""Decorated functions pickle as plain ones do: by name, or with cloudpickle by value. Then their source goes too."""

import functools
import inspect
import io
import linecache
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import CodeType, FunctionType
from typing import Any, Self

from offload.errors import from_tools_extra
from offload.language.marks import Kind, Marked, Options
from offload.runtime.calls.sources import keep_source


class Portable(Marked):
    """A decorated function that stands in for the plain one. A pinned copy names its `_original`."""

    __qualname__: str

    def __init__(self, function: Callable[..., Any], kind: Kind, options: Options) -> None:
        functools.update_wrapper(self, function)  # type: ignore[arg-type]
        super().__init__(function, kind, options)
        self._original: Self | None = None
        self._target: str | None = None
        # A pickler treats this as it would the plain function: `pickle` looks it up, cloudpickle may copy it.
        self._carrier = _carrying(_ByValue(self))

    def __reduce__(self) -> tuple[Any, ...]:
        original = self._original or self
        return _unpack, (original._carrier if _has_a_name(original) else original._carrier(), self._target)

    def __deepcopy__(self, memo: object) -> Self:
        return self


class _ByValue:
    """Pickles as the bytes of a function with all that it needs, so that a process unpacks equal ones only once."""

    def __init__(self, content: Portable) -> None:
        self.content = content

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (dumps(self.content),)


def _carrying(packed: _ByValue) -> Callable[[], _ByValue]:
    def carrier() -> _ByValue:
        return packed

    function = packed.content.function
    carrier.__module__, carrier.__qualname__ = function.__module__, f"{getattr(function, '__qualname__', '')}._carrier"
    return carrier


def _has_a_name(original: Portable) -> bool:
    found: Any = sys.modules.get(original._carrier.__module__)
    for name in original._carrier.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is original._carrier


def _unpack(sent: _ByValue | Callable[[], _ByValue], target: str | None) -> Any:
    content: Any = (sent() if callable(sent) else sent).content
    return content.on(target) if target else content


@functools.lru_cache(maxsize=32)
def _unpickled(data: bytes) -> _ByValue:
    return _ByValue(loads(data))


def dumps(value: object, persistent_id: Callable[[object], Any] | None = None) -> bytes:
    """As cloudpickle's, with the source of each function that goes by value."""
    with from_tools_extra("pickling a function by value"):
        import cloudpickle

    files: dict[str, str] = {}

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, item: Any) -> Any:
            if isinstance(item, Portable) and self.goes_by_value(item._original or item):
                # The state comes once the object exists, since a function may name itself.
                state = (item._original, item._target) if item._original else (item.function, item.kind, item.options)
                return object.__new__, (type(item),), state, None, None, _fill
            if isinstance(item, CodeType):
                return _in_file, (cloudpickle.dumps(item), item.co_filename)
            reduced = super().reducer_override(item)
            if isinstance(item, FunctionType) and reduced is not NotImplemented:
                files.update(_sources(item, files))
            return reduced

        def goes_by_value(self, item: Portable) -> bool:
            return not _has_a_name(item) or super().reducer_override(item._carrier) is not NotImplemented

        def persistent_id(self, item: object) -> Any:
            return persistent_id and persistent_id(item)

    stream = io.BytesIO()
    Pickler(stream).dump(value)
    return pickle.dumps((files, stream.getvalue()))


def loads(data: bytes, persistent_load: Callable[[Any], object] | None = None) -> Any:
    files, payload = pickle.loads(data)
    for file, text in files.items():
        keep_source(file, text)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: Any) -> object:
            assert persistent_load
            return persistent_load(key)

    return Unpickler(io.BytesIO(payload)).load()


def _in_file(code: bytes | CodeType, file: str) -> CodeType:
    """cloudpickle drops the name of a function's file, by which its source is found."""
    loaded: CodeType = pickle.loads(code) if isinstance(code, bytes) else code
    constants = tuple(_in_file(item, file) if isinstance(item, CodeType) else item for item in loaded.co_consts)
    return loaded.replace(co_filename=file, co_consts=constants)


def _fill(blank: Any, state: tuple[Any, ...]) -> None:
    if isinstance(state[0], Portable):
        original, target = state
        vars(blank).update(vars(original.on(target or "auto")))
    else:
        blank.__init__(*state)


def _sources(function: FunctionType, known: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The function's file. In a notebook, the other cells too: arguments may bring functions and methods from them."""
    own, namespace = function.__code__.co_filename, function.__globals__
    if own in known:
        return
    others = _files_of(list(namespace.values())) if namespace.get("__name__") == "__main__" else ()
    for file in dict.fromkeys((own, *others)):
        if text := "".join(linecache.getlines(file, namespace)):
            yield file, text


def _files_of(values: Iterable[Any], in_class: bool = False) -> Iterator[str]:
    """Of the functions and methods that `__main__` defines."""
    for value in values:
        if isinstance(value, type) and value.__module__ == "__main__" and not in_class:
            yield from _files_of(vars(value).values(), in_class=True)
        elif isinstance(value, FunctionType | Marked | property | staticmethod | classmethod):
            wrapper: Any = value.fget if isinstance(value, property) else value
            function = inspect.unwrap(wrapper)
            if isinstance(function, FunctionType) and function.__module__ == "__main__":
                yield function.__code__.co_filename
