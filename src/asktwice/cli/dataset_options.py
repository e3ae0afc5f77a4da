"""The argument and options that `preview` and `run` share: which questions, and how to read them."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from asktwice.core.errors import InputError

if TYPE_CHECKING:
    from asktwice.datasets import Dataset

_SOURCE = typer.Argument(
    metavar="FILE|DATASET", help="A file of questions, or pubmedqa, medqa, medmcqa or mmlu-medical."
)
# Dataset argument, flag, type, help.
_SHARED: list[tuple[str, str, Any, str]] = [
    (
        "columns",
        "--column",
        list[str],
        "FIELD=NAME: read a field from this column, or path such as a.0.b. Repeatable.",
    ),
    ("join", "--join", list[str], "A file whose columns are added to the rows with the same id. Repeatable."),
    ("yes_no", "--yes-no", bool, "Rows without options are yes/no/maybe questions."),
    ("gold_base", "--gold-base", int, "0 or 1: the first option's number, where gold is a number."),
    ("sheet", "--sheet", str, "The sheet of a workbook, if several hold questions."),
    ("encoding", "--encoding", str, "Of a text file that is not UTF-8, UTF-16 or Windows-1252."),
    ("skip_bad_rows", "--skip-bad-rows", bool, "Count bad rows and go on."),
    ("limit", "--limit", int, "Take the first N questions."),
    ("draw", "--draw", int, "Take N questions at random, by --seed."),
    ("name", "--name", str, "What reports call the questions. Default: the file's name"),
]


def with_dataset(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shared argument and options, gathered in its `dataset` parameter.

    The draw's seed is the command's own `seed`, or that of its `settings`. A command whose `dataset` may be a
    "str" gets a review store's path as it is.
    """

    takes_stores = "str" in command.__annotations__["dataset"]

    @functools.wraps(command)
    def gather(source: str, **arguments: Any) -> None:
        from asktwice.datasets import Dataset
        from asktwice.reviews import stored_info

        given = {name: value for name, *_ in _SHARED if (value := arguments.pop(name)) is not None}
        given["columns"] = _columns(given.get("columns", []))
        seed = arguments["settings"].seed if "settings" in arguments else arguments.get("seed")
        is_store = takes_stores and stored_info(source)
        command(dataset=source if is_store else Dataset(source, seed=seed or 0, **given), **arguments)

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter("source", keyword, annotation=Annotated[str, _SOURCE])]
    own = inspect.signature(command).parameters.values()
    parameters += [parameter.replace(kind=keyword) for parameter in own if parameter.name != "dataset"]
    for name, flag, kind, text in _SHARED:
        annotation: Any = Annotated[kind | None, typer.Option(flag, help=text, show_default=False)]
        parameters.append(inspect.Parameter(name, keyword, default=None, annotation=annotation))
    gather.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gather


def warn_of_reading(dataset: "Dataset") -> None:
    """Check the rows, and tell the user what was inferred or skipped."""
    from asktwice.cli.terminal import warn

    summary = dataset.check()
    for note in summary.notes:
        warn(note)
    if summary.skipped:
        more = f", of which the first {len(summary.faults)}" if summary.skipped > len(summary.faults) else ""
        warn(f"Skipped {summary.skipped:,} bad row{'s' * (summary.skipped > 1)}{more}:")
        for fault in summary.faults:
            warn(f"  {fault}")


def _columns(pairs: list[str]) -> dict[str, str]:
    columns = {}
    for pair in pairs:
        field, equals, name = pair.partition("=")
        if not equals:
            raise InputError(f'--column takes FIELD=NAME, as in --column gold=key, not "{pair}".')
        if field in columns:
            raise InputError(
                f"--column names {field} twice. For several options, write options=FIRST,SECOND."
            )
        columns[field] = name
    return columns
