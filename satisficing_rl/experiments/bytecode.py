"""What a function does, and which outside names it reads. Unlike its source, which a notebook may
not have, its bytecode has no comments or line numbers.
"""

import dis
import re
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

_CONSTANTS = "LOAD_CONST", "LOAD_SMALL_INT"
_NOTES = "__doc__", "__firstlineno__"  # A class's body stores these.


class Import(NamedTuple):
    name: str
    wanted: Any
    level: int


class Read(NamedTuple):
    """A global or a closure's value is read. For `a.b["c"]`, the `parts` are `"b"` and `["c"]`."""

    name: str
    is_global: bool
    parts: list[Any]


def instructions(code: CodeType) -> Iterator[Any]:
    """Each is an `Import`, a `Read`, or else an operation's name and its operand."""
    yield "arguments and handlers", (code.co_argcount, code.co_varnames, code.co_exceptiontable)
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for at, step in enumerate(steps):
        operand = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
        after = steps[at + 1 : at + 9]
        if isinstance(operand, CodeType):
            yield from instructions(operand)
        elif step.opname == "IMPORT_NAME":
            yield Import(operand, steps[at - 1].argval, steps[at - 2].argval)
        elif re.fullmatch(r"LOAD_\w*(NAME|GLOBALS?|DEREF)", step.opname):
            yield Read(operand, "DEREF" not in step.opname, [*_parts(iter(after))])
        elif not any(it.opname == "STORE_NAME" and it.argval in _NOTES for it in after[:1]):
            yield step.opname, operand


def _parts(following: Iterator[dis.Instruction]) -> Iterator[Any]:
    for step in following:
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            yield step.argval
        elif step.opname in _CONSTANTS and _is_indexing(next(following, step)):
            yield [step.argval]
        else:
            return


def _is_indexing(step: dis.Instruction) -> bool:
    return step.opname == "BINARY_SUBSCR" or step.argrepr == "[]"  # The latter since Python 3.14.
