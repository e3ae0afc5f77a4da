"""A version for a method from outside that states none: a hash of its code."""

import dis
import functools
import hashlib
import inspect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from types import CodeType, FunctionType

from asktwice import claims, rules
from asktwice.uncertainty.methods.method import Method

_OUR_PARTS = {
    **dict.fromkeys(("claims", "steps", "cut_steps"), f"claims {claims.VERSION}"),
    "factual_conflict": f"rule {rules.VERSION}",
}
"""A method's scores change with these, though its own code does not."""


def versioned(method: Method, whole_module: bool = False) -> Method:
    """`whole_module` suits an installed package, whose files do not change from one run to the next."""
    if method.version is not None:
        return method
    parts = [*_parts(method.score, set()), *_parts(method.objection, set())]
    if whole_module and (module := inspect.getmodule(method.score)):
        with suppress(OSError, TypeError):
            parts.append(inspect.getsource(module))
    return replace(method, version=f"code {hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]}")


def _parts(thing: object, seen: set[int]) -> Iterator[object]:
    """A function's code, with the constants that it reads and the helpers of its package that it calls.

    So a notebook's function needs no file, and an edit elsewhere in a script changes nothing.
    """
    if thing is None or isinstance(thing, str | bytes | int | float):
        yield thing
        return
    if callable(thing):
        if id(thing) in seen:
            return
        seen.add(id(thing))
    within: list[object] = []
    if isinstance(thing, tuple):
        within = [*thing]
    elif isinstance(thing, functools.partial):
        within = [thing.func, *thing.args, *thing.keywords.values()]
    elif inspect.ismethod(thing):
        within = [thing.__func__, type(thing.__self__)]
    elif inspect.isfunction(thing):
        yield _text_of(thing.__code__)
        yield from (_OUR_PARTS[name] for name in _names(thing.__code__) if name in _OUR_PARTS)
        within = [thing.__defaults__, *_used_by(thing)]
    elif inspect.isclass(thing):
        within = [each for each in vars(thing).values() if inspect.isfunction(each)]
    elif callable(thing):
        within = [getattr(thing, "__wrapped__", type(thing))]
    for each in within:
        yield from _parts(each, seen)


def _used_by(function: FunctionType) -> list[object]:
    """A list or dict counts only under a constant's name, as any other may be a tally that grows."""
    package, code = str(function.__module__).partition(".")[0], function.__code__
    names = _names(code)
    used = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for module in filter(inspect.ismodule, tuple(used.values())):
        if module.__name__.partition(".")[0] == package:
            used |= {name: vars(module)[name] for name in names if name in vars(module)}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            used[name] = cell.cell_contents
    written = {
        each.argval for each in dis.get_instructions(code) if each.opname in ("STORE_GLOBAL", "STORE_DEREF")
    }
    return [
        tuple(value.items() if isinstance(value, dict) else value)
        if isinstance(value, dict | list) and name.isupper()
        else value
        for name, value in used.items()
        if name not in written and str(getattr(value, "__module__", package)).partition(".")[0] == package
    ]


def _names(code: CodeType) -> list[str]:
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))
    return [*code.co_names, *inner]


def _text_of(code: CodeType) -> object:
    """The source is the same under every Python. A function typed at a prompt has none."""
    try:
        return inspect.getsource(code)
    except OSError:
        constants = (_text_of(each) if isinstance(each, CodeType) else each for each in code.co_consts)
        ordered = [sorted(map(repr, each)) if isinstance(each, frozenset) else each for each in constants]
        return code.co_code, code.co_names, ordered
