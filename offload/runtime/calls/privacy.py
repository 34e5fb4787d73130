"""Whether an artifact would put the user's data on the disk.

Whatever is compiled in is also spelt out in a guard. So text, a long integer or a container's keys are in the artifact
just if the guards both read and quote them. That is no secret where the compiled functions spell it out themselves.
"""

import ast
import builtins
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any

from offload.errors import CompileError
from offload.ir.generated import Generated, KnownCode
from offload.rewrite.source.definitions import source_of


def holds_data(guards: Generated, arguments: Sequence[Any], home: str, public: object = ()) -> bool:
    """A path below `home` in the code counts too, as it would be taken for a source file's and moved with that."""
    showing = Generated(re.sub(r"(?m)^  return .*", "  return locals()", guards.text), guards.constants)
    constants = [value for value in guards.constants.values() if value is not vars(builtins)]
    values = list((showing(*arguments) or {}).values())
    read = set(filter(_is_telling, values))
    read.update(filter(_is_telling, _leaves([_defaults(cls) for cls in constants if isinstance(cls, type)])))
    data = read.intersection(_leaves([showing.function.__code__, constants]))
    data.update(_leaves([items for items in constants if type(items) in (list, set, frozenset)]))
    spelt = set(_leaves([known.code for known in constants if isinstance(known, KnownCode)]))
    for function in (value for value in (*values, *constants) if isinstance(value, FunctionType) and data - spelt):
        # Defaults are not in a function's code.
        with suppress(CompileError):
            spelt.update(getattr(node, "value", None) for node in ast.walk(source_of(function).node.args))
    return not data <= spelt.union(_leaves(public)) or any(home in text for text in spelt if isinstance(text, str))


def _defaults(cls: type) -> list[object]:
    """Lowering takes those of fields, and the values of an enum's members, without reading them in a guard."""
    own = [value for base in cls.__mro__ for name, value in vars(base).items() if not name.startswith("_")]
    return [*own, *getattr(cls, "_field_defaults", {}).values(), *getattr(cls, "_value2member_map_", ())]


def _is_telling(value: object) -> bool:
    return isinstance(value, str | bytes) or (isinstance(value, int) and value.bit_length() > 64)


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, CodeType):
        value = value.co_consts, value.co_names, value.co_varnames
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from _leaves(item)
    elif isinstance(value, str | bytes | int | float):
        yield value
