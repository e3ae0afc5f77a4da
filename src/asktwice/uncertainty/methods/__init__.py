"""What a method is, what it returns, and its version. A higher score always means less trustworthy."""

import dis
import functools
import hashlib
import inspect
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from types import CodeType, FunctionType
from typing import Any, Literal

from asktwice import claims, rules
from asktwice.core.claim import Omission, Quotation, Status, Words
from asktwice.core.errors import CallError
from asktwice.uncertainty.evidence import Evidence

Need = Literal[
    "model",
    "samples",
    "options",
    "sources",
    "nli",
    "verifier",
    "logprobs",
    "choice-probabilities",
    "token-entropies",
]
_OUR_PARTS = {
    **dict.fromkeys(("claims", "steps", "cut_steps"), f"claims {claims.VERSION}"),
    "factual_conflict": f"rule {rules.VERSION}",
}
"""A method's scores change with these, though its own code does not."""


@dataclass(frozen=True)
class ClaimScore:
    value: float | None
    """Higher is worse. With a `status` it is the claim's doubt, from 0 to 1."""
    status: Status | None = None
    """None from a method that ranks claims and gives no verdict on them."""
    reason: str | None = None
    evidence: Sequence[Quotation] = ()
    question: str | None = None
    blind_answer: str | None = None
    wrong_words: Sequence[Words] = ()


@dataclass(frozen=True)
class Score:
    value: float | None
    """None if there is no score for the whole answer. `missing` then says why."""
    claims: Sequence[ClaimScore] = ()
    """One for each of the reply's claims, in order, or none."""
    objection: str | None = None
    """As `Method.objection`. Like `missing` and `notes`, it must quote no text of the reply."""
    missing: str | None = None
    failure: CallError | None = None
    """The failed call that left it missing."""
    notes: Sequence[str] = ()
    """Whole sentences on how the score was reached."""
    omissions: Sequence[Omission] | None = None


_Scorer = Callable[[Evidence], Awaitable[float | Score]]


@dataclass(frozen=True)
class Method:
    """A score of the evidence, where higher means less trustworthy. With none, it raises `Unscorable`."""

    name: str
    score: _Scorer
    needs: tuple[Need, ...] = ()
    cost: str = "unknown"
    """Model calls beyond the reply, in words."""
    objection: Callable[[Evidence], Awaitable[str | None]] | None = None
    """Why a low score would say nothing in favour of this reply. It must quote no text of the reply."""
    _: KW_ONLY
    applies: Callable[[Evidence], bool] | None = None
    """Whether it suits a question that meets its needs. Where it does not, it runs only if named."""
    companions: tuple[str, ...] = ()
    """Methods that run beside it, except under the paper's preset."""
    paper_needs: tuple[Need, ...] = ()
    """What else it needs under the paper's preset."""
    calls: tuple[str, ...] = ()
    """The kinds of call that it makes, for estimates. The samples follow from `needs`."""
    english_rules: str | None = None
    """What it checks by rules that know only English. A reply in another language gets a note on them."""
    version: str | None = None
    """Changes when its scores do. Runs and policies record it."""
    by_claim: bool = False
    """Whether its calls are each about one claim, so that they can be made while a reply is streamed."""

    @property
    def may_use_nli(self) -> bool:
        """Samples of an open question are compared by entailment."""
        return not {"nli", "samples"}.isdisjoint(self.needs)

    @property
    def summary(self) -> str:
        """The first line of the score's docstring."""
        return (self.score.__doc__ or "").strip().partition("\n")[0]


def built_in(
    name: str, *needs: Need, cost: str, version: str = "1", **facts: Any
) -> Callable[[_Scorer], Method]:
    """Makes one of our methods of the function below it. `facts` are further fields of `Method`."""
    return lambda score: Method(name, score, needs, cost, version=version, **facts)


def versioned(method: Method, whole_module: bool = False) -> Method:
    """A method from outside that states no version gets a hash of its code.

    `whole_module` suits an installed package, whose files do not change from one run to the next.
    """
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
