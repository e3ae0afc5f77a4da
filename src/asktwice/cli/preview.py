"""`asktwice preview`: how a file is read."""

from collections import Counter
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from asktwice.cli.dataset_options import warn_of_reading, with_dataset

if TYPE_CHECKING:
    from asktwice.core.question import Question
    from asktwice.datasets import Dataset, Summary

QUESTIONS_SHOWN = 3
CHARACTERS_SHOWN = 200


@with_dataset
def command(
    dataset: "Dataset",
    as_json: Annotated[bool, typer.Option("--json", help="Print every row, one a line.")] = False,
    seed: Annotated[int, typer.Option(help="Of --draw.")] = 0,
) -> None:
    """Show how a file of questions is read. Loads no model.

    A DATASET is pubmedqa, medqa, medmcqa or mmlu-medical.
    """
    import json

    from asktwice.cli.terminal import plain, stdout

    warn_of_reading(dataset)
    summary = dataset.check()
    if as_json:
        for question in dataset:
            row = {**question.model_dump(mode="json", by_alias=True), "answer": _answer(question)}
            row["claims"] = _claims(question)
            if question.reply is None and summary.fields["reply"]:
                # Among other replies, a null would read back as a failed one.
                del row["reply"]
            print(json.dumps(row))
        return
    lines = _summary_lines(dataset.name, summary)
    for question in islice(dataset, QUESTIONS_SHOWN):
        lines += ["", *_question_lines(question)]
    stdout.print(plain("\n".join(lines)), soft_wrap=True)


def _answer(question: "Question") -> str | None:
    from asktwice.uncertainty.reading.answers import read_answer

    return read_answer(question.reply, question) if question.reply and question.labels else None


def _claims(question: "Question") -> list[dict[str, object]]:
    from asktwice.claims import cut_claims
    from asktwice.core.errors import InputError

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
