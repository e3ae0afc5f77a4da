"""`preview`, and the flags that it shares with `run`: which questions, and how to read them."""

from collections import Counter
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from asktwice.cli.options import Flags, Given, with_flags
from asktwice.cli.terminal import print_json, say, warn
from asktwice.core.errors import InputError

if TYPE_CHECKING:
    from asktwice.core.question import Question
    from asktwice.datasets import Dataset, Summary

QUESTIONS_SHOWN = 3
CHARACTERS_SHOWN = 200

READING: Flags = {
    "Reading the questions": {
        "--column": (
            list[str],
            "FIELD=NAME: read a field from this column, or path such as a.0.b. Repeatable.",
        ),
        "--join": (list[str], "A file whose columns are added to the rows with the same id. Repeatable."),
        "--yes-no": (bool, "Rows without options are yes/no/maybe questions."),
        "--gold-base": (int, "0 or 1: the first option's number, where gold is a number."),
        "--sheet": (str, "The sheet of a workbook, if several hold questions."),
        "--encoding": (str, "Of a text file that is not UTF-8, UTF-16 or Windows-1252."),
        "--skip-bad-rows": (bool, "Count bad rows and go on."),
        "--limit": (int, "Take the first N questions."),
        "--draw": (int, "Take N questions at random, by --seed."),
        "--name": (str, "What reports call the questions. Default: the file's name"),
    }
}


def checked_dataset(source: str, reading: Given, seed: int) -> "Dataset":
    """Check the rows, and tell the user what was inferred or skipped."""
    from asktwice.datasets import Dataset

    dataset = Dataset(source, columns=_columns(reading.pop("columns", [])), seed=seed, **reading)
    summary = dataset.check()
    for note in summary.notes:
        warn(note)
    if summary.skipped:
        more = f", of which the first {len(summary.faults)}" if summary.skipped > len(summary.faults) else ""
        warn(f"Skipped {summary.skipped:,} bad row{'s' * (summary.skipped > 1)}{more}:")
        for fault in summary.faults:
            warn(f"  {fault}")
    return dataset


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


@with_flags(reading=READING)
def preview(
    reading: Given,
    source: Annotated[str, typer.Argument(metavar="FILE|DATASET")],
    as_json: Annotated[bool, typer.Option("--json", help="Print every row, one a line.")] = False,
    seed: Annotated[int, typer.Option(help="Of --draw.")] = 0,
) -> None:
    """Show how a file of questions is read. Loads no model.

    A DATASET is pubmedqa, medqa, medmcqa or mmlu-medical.
    """
    dataset = checked_dataset(source, reading, seed)
    summary = dataset.check()
    if as_json:
        for question in dataset:
            row = {**question.model_dump(mode="json", by_alias=True), "answer": _answer(question)}
            row["claims"] = _claims(question)
            if question.reply is None and summary.fields["reply"]:
                # Among other replies, a null would read back as a failed one.
                del row["reply"]
            print_json(row)
        return
    say(*_summary_lines(dataset.name, summary))
    for question in islice(dataset, QUESTIONS_SHOWN):
        say("", *_question_lines(question))


def _answer(question: "Question") -> str | None:
    from asktwice.uncertainty.reading.answers import read_answer

    return read_answer(question.reply, question) if question.reply and question.labels else None


def _claims(question: "Question") -> list[dict[str, object]]:
    from asktwice.claims import cut_claims

    try:
        cuts = cut_claims(question.reply or "")
    except InputError as error:
        raise InputError(f"Row {question.id}: {error}") from None
    return [{"text": cut.text, "start": cut.start, "end": cut.end} for cut in cuts]


def _summary_lines(name: str, summary: "Summary") -> list[str]:
    def counts(counter: Counter[str]) -> str:
        return ", ".join(f"{label} {count:,}" for label, count in sorted(counter.items()))

    unlabelled = summary.questions - summary.kinds["open"] - summary.gold.total()
    read = (f"{field} <- {', '.join(names)}" for field, names in summary.columns.items())
    facts = {
        "kinds": counts(summary.kinds),
        "gold": counts(summary.gold + Counter({"none": unlabelled})),
        "with": counts(summary.fields + Counter({"empty reply": summary.empty_replies})),
        "read": "; ".join(read),
        "ignored": ", ".join(summary.ignored),
    }
    title = f"{name}: {summary.questions:,} question{'s' * (summary.questions > 1)}"
    return [title, *(f"  {label:<9}{fact}" for label, fact in facts.items() if fact)]


def _question_lines(question: "Question") -> list[str]:
    facts = {
        "context": question.context,
        **{f"{letter})": option for letter, option in (question.options or {}).items()},
        "gold": question.gold,
        "reference": question.reference,
        "history": f"{len(question.history)} earlier turns" if question.history else None,
        "reply": question.reply,
        "correct": None if question.correct is None else str(question.correct).lower(),
        "marked": " | ".join(
            (question.reply or "")[s.start : s.end] for s in question.spans or () if s.is_error
        ),
        "answer": (_answer(question) or "(unreadable)") if question.reply and question.labels else None,
    }
    shown = (f"  {label:<10}{_short(fact)}" for label, fact in facts.items() if fact)
    return [f"[{_short(question.id or '')}] {_short(question.text)}", *shown]


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= CHARACTERS_SHOWN else f"{line[:CHARACTERS_SHOWN]}..."
