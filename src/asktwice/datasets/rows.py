"""Makes a question of one row."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from string import ascii_uppercase
from typing import Any

from asktwice.core.messages import broke_off, question_place, turns_of
from asktwice.core.question import YES_NO, Question
from asktwice.core.source import joined
from asktwice.datasets import cells, labels
from asktwice.datasets.calls import Messages, answered, last_reply, message_in, messages_in
from asktwice.datasets.columns import DOUBTFUL_GOLD, Layout
from asktwice.datasets.gold import choice_gold, optionless_gold, several_letters

_WHOLE_RESPONSE = re.compile(r"""["'](?:choices|candidates|incomplete_details|stop_reason|done_reason)["']""")
_NOT_CUT_OFF = {"false", "f", "no", "n", "0", "0.0", "0,0", "none", "null", "nan", "n/a", "-"}


@dataclass(frozen=True)
class Conventions:
    """What holds for a whole file, and no single row can show."""

    yes_no: bool
    gold_base: int | None
    gold_forms: frozenset[str]
    has_gold_column: bool
    has_replies: bool
    short_yes_no: bool
    """Whether a gold such as N or F means no."""
    needs_no_question: bool
    """Whether the rows are texts to check. In a file with any question, an empty one is a fault."""


class Fields:
    """A row seen through its layout. Methods raise ValueError for a bad cell."""

    def __init__(self, row: Mapping[str, Any], layout: Layout) -> None:
        self.row = row
        self.layout = layout

    def cell(self, field: str) -> Any:
        if (column := self.layout.single.get(field)) is not None:
            return self.row[column]
        if series := self.layout.series.get(field):
            return {label: self.row[column] for label, column in series.items()}
        return None

    def text(self, field: str) -> str | None:
        return cells.text(self.cell(field), field)

    def golds(self, has_gold_column: bool) -> list[str]:
        """Each right answer, as the file spells it. A `gold` column wins even in rows that lack it."""
        if self.layout.gold_name in DOUBTFUL_GOLD and has_gold_column:
            return []
        listed = cells.structure(cell := self.cell("gold"))
        # An option's own text may be "[1, 2]".
        is_list = isinstance(listed, list) and (listed is cell or cell not in self.options()[0].values())
        return [gold for part in (listed if is_list else [cell]) if (gold := cells.text(part, "gold"))]

    def exchange(self) -> tuple[str, str | None]:
        """The question and the reply, whether they have columns or stand in the messages."""
        messages = self._messages() or []
        asked = [turn.text for turn in turns_of(messages) if turn.role == "user"]
        reply = self._returned().get("reply")
        return self._text() or "".join(asked[-1:]), reply if isinstance(reply, str) else last_reply(messages)

    def options(self) -> tuple[dict[str, str], int | None]:
        """Options by letter, and the first one's number if the file numbers them."""
        labelled = cells.labelled_options(self.cell("options"))
        keys = sorted(labelled, key=lambda label: (len(label), label))
        options = [cells.text(labelled[label], "each option") or "" for label in keys]
        # Recorded probabilities may come with letters and no texts.
        if any(options) or "options" in self.layout.series or None in labelled.values():
            while options and not options[-1]:
                options.pop()
            if "" in options:
                raise ValueError(f"option {keys[options.index('')]} is empty, and a later one is not")
        first = next((n for n in (0, 1) if keys and keys[0] == str(n)), None)
        expected = ascii_uppercase if first is None else [str(first + n) for n in range(26)]
        if len(options) > len(expected):
            raise ValueError(f"there are {len(options)} options, and the limit is {len(expected)}")
        if keys[: len(options)] != list(expected[: len(options)]):
            raise ValueError("the options must be labelled A, B, C... or 1, 2, 3... with none left out")
        return dict(zip(ascii_uppercase, options, strict=False)), first

    def question(self, id: str, subject: str | None, conventions: Conventions) -> Question:
        text, messages, returned = self._text(), self._messages(), self._returned()
        if not ("question" in self.layout.single or messages or conventions.needs_no_question):
            raise ValueError('it has no "question"')
        options, _ = self.options()
        if searched := [each for each in returned.pop("messages", ()) if each["role"] == "tool"]:
            messages = [*(messages or [{"role": "user", "content": text}]), *searched]
        row = {"id": id, "subject": subject, **returned}
        for field in (*self.layout.single, *self.layout.series):
            if field in _READERS and (value := _READERS[field](self)) is not None:
                row[field] = value
        if "passages" in self.layout.single:
            row["context"] = _with_names(row.get("context"), cells.context(self.cell("passages")))
        kind = self.stated_kind(bool(options), conventions.yes_no)
        probabilities = cells.probabilities(self.cell("option_probabilities"), list(options))
        if probabilities and not options:
            if all(label.lower() in YES_NO for label in probabilities):
                kind = kind or "yes-no"
            elif kind is None:
                options = dict.fromkeys(sorted(label.strip().upper() for label in probabilities), "")
        reply = self._reply(returned.get("reply"), conventions, bool(probabilities))
        if messages and not reply:
            # Beside a question of its own, a chat may be only what came before it.
            reply = (last_reply(messages) if text is None else _reply_to(text, messages)) or reply
        if "spans" in self.layout.single:
            row["spans"] = labels.spans(self.cell("spans"), reply or self.exchange()[1])
        row |= {
            "question": text or (None if messages else ""),
            "messages": messages,
            "kind": kind,
            "options": options or None,
            "gold": self._gold_label(options, kind, conventions),
            "reply": reply,
            "cut_off": bool(returned.get("cut_off")) or self._is_cut_off(messages),
            "option_probabilities": probabilities,
        }
        if not (text or messages or conventions.needs_no_question):
            raise ValueError("the question is empty")
        question = Question(**row)
        if question.correct is not None and question.reply is None:
            raise ValueError("correct judges a reply, and there is none (name it with --column reply=NAME)")
        return question

    def stated_kind(self, has_options: bool, yes_no: bool) -> Any:
        # Users' own "kind" columns mean other things.
        if isinstance(kind := self.cell("kind"), str) and kind.lower() in ("yes-no", "open", "choice"):
            return kind.lower()
        return "yes-no" if not has_options and (yes_no or self.layout.published.yes_no) else None

    def _is_cut_off(self, messages: Messages | None) -> bool:
        """The column may hold yes and no, or finish reasons."""
        ending = (self.text("cut_off") or "").lower()
        return (ending not in _NOT_CUT_OFF and broke_off(ending)) or bool(
            messages and "status" in messages[-1]
        )

    def _text(self) -> str | None:
        if isinstance(cell := self.cell("question"), dict):
            raise _not_text("question", cell)
        return cells.text(cell, "question")

    def _messages(self) -> Messages | None:
        if "messages" not in self.layout.single or cells.structure(cell := self.cell("messages")) in (
            None,
            [],
        ):
            return None
        if (messages := messages_in(cell)) is None:
            if isinstance(entries := cells.structure(cell), list):
                bad = (n for n, entry in enumerate(entries, start=1) if not message_in(entry))
                raise ValueError(f'message {next(bad, 1)} needs a "role": system, user, assistant or tool')
            raise ValueError('messages must be a list, such as [{"role": "user", "content": "..."}]')
        return messages

    def _gold_label(self, options: dict[str, str], kind: str | None, conventions: Conventions) -> Any:
        if not (golds := self.golds(conventions.has_gold_column)):
            return None
        if not options:
            # An open question's several right answers make one reference.
            return "\n".join(
                filter(None, (optionless_gold(g, kind, conventions.short_yes_no) for g in golds))
            )
        column, base, forms = self.layout.gold_name, conventions.gold_base, conventions.gold_forms
        if len(golds) == 1 and (letters := several_letters(golds[0], options, forms)):
            return letters
        return [label for gold in golds if (label := choice_gold(gold, options, column, base, forms))]

    def _returned(self) -> dict[str, Any]:
        """The reply's cell may hold a server's whole response."""
        cell = self.cell("reply")
        if isinstance(cell, str) and cell.startswith("{") and _WHOLE_RESPONSE.search(cell):
            whole = cells.structure(cell)
            is_completion = isinstance(whole, Mapping) and ("usage" in whole or "_reason" in cell)
            cell = whole if is_completion else cell
        return answered(cell) if isinstance(cell, list | dict) else {"reply": cell}

    def _reply(self, cell: Any, conventions: Conventions, has_probabilities: bool) -> str | None:
        if isinstance(cell, dict):
            raise _not_text("reply", cell)
        if (reply := cells.text(cell, "reply")) is not None:
            return cell if isinstance(cell, str) else reply
        # A gap among recorded replies is the model's failure, and must not be answered afresh.
        is_other_output = has_probabilities or (
            "reply" not in self.layout.single and any(self.cell(field) for field in ("samples", "answers"))
        )
        return "" if conventions.has_replies and (cell == "" or not is_other_output) else None


def _reply_to(question: str, messages: Messages) -> str | None:
    turns = turns_of(messages)
    return last_reply(messages) if question_place(turns, question, None) < len(turns) else None


def _with_names(context: Any, passages: Any) -> Any:
    """`preview --json` gives both, and only the passages have names."""
    return passages if isinstance(passages, list) and context in (None, joined(passages)) else context


def _samples(fields: Fields) -> list[Any] | None:
    cell = fields.cell("samples")
    is_spread = "samples" in fields.layout.series
    return cells.samples(
        [sample for sample in cell.values() if not cells.is_blank(sample)] if is_spread else cell
    )


def _by_name(fields: Fields, field: str) -> Any:
    """A column of single values gives them its own name."""
    value, name = cells.structure(fields.cell(field)), fields.layout.single.get(field, field)
    is_single = value is not None and not isinstance(value, Mapping | list)
    return {name: value} if is_single and name.lower() != field else value


# The fields that depend on no other. Only those that a file has are read.
_READERS: dict[str, Callable[[Fields], Any]] = {
    **{field: partial(Fields.text, field=field) for field in ("reference", "subject", "model", "group")},
    "context": lambda fields: cells.context(fields.cell("context")),
    "samples": _samples,
    "must_have": lambda fields: cells.texts(fields.cell("must_have"), "must_have"),
    "several": lambda fields: labels.verdict(fields.cell("several"), "several"),
    "numbered": lambda fields: labels.verdict(fields.cell("numbered"), "numbered"),
    "correct": lambda fields: labels.verdict(fields.cell("correct")),
    "answers": lambda fields: cells.answers(_by_name(fields, "answers")),
    "scores": lambda fields: cells.scores(_by_name(fields, "scores")),
}


def _not_text(field: str, cell: Mapping[Any, Any]) -> ValueError:
    keys = ", ".join(str(key)[:40] for key in list(cell)[:10])
    return ValueError(
        f"{field} must be text, and is an object with {keys} (pass --column {field}=COLUMN.KEY)"
    )
