"""Makes a question of one row."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any

from asktwice.core.messages import broke_off, question_place, turns_of
from asktwice.core.question import MAX_OPTIONS, YES_NO, Question
from asktwice.core.source import joined
from asktwice.datasets import cells
from asktwice.datasets.calls import Messages, answered, last_reply, message_in, messages_in
from asktwice.datasets.columns import DOUBTFUL_GOLD, Columns
from asktwice.datasets.gold import ChoiceGold, OptionlessGold

_WHOLE_RESPONSE = re.compile(r"""["'](?:choices|candidates|incomplete_details|stop_reason|done_reason)["']""")
_NOT_CUT_OFF = {"false", "f", "no", "n", "0", "0.0", "0,0", "none", "null", "nan", "n/a", "-"}
# How a cell is read, for the fields that depend on no other.
READERS: dict[str, Callable[[Any, str], Any]] = {
    **dict.fromkeys(("reference", "subject", "model", "group"), cells.text),
    **dict.fromkeys(("several", "numbered", "correct"), cells.verdict),
    **dict.fromkeys(("answers", "scores"), cells.by_name),
    **dict.fromkeys(("context", "passages"), lambda cell, _: cells.context(cell)),
    "samples": lambda cell, _: cells.samples(cell),
    "must_have": cells.texts,
}


@dataclass
class Conventions:
    """What holds for a whole file, and no single row can show."""

    yes_no: bool
    choice_gold: ChoiceGold
    optionless_gold: OptionlessGold = field(default_factory=OptionlessGold)
    has_gold_column: bool = False
    has_replies: bool = False
    needs_no_question: bool = False
    """Whether the rows are texts to check. In a file with any question, an empty one is a fault."""


class Fields:
    """A row's cells by field. Methods raise ValueError for a bad cell."""

    def __init__(self, row: Mapping[str, Any], columns: Columns) -> None:
        self.layout = columns.layout(tuple(row))
        self._row = row

    def cell(self, field: str) -> Any:
        if isinstance(column := self.layout.columns.get(field), dict):
            return {label: self._row[name] for label, name in column.items()}
        return None if column is None else self._row[column]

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
        text, reply = _text(self.cell("question"), "question"), self._returned().get("reply")
        return text or "".join(asked[-1:]), reply if isinstance(reply, str) else last_reply(messages)

    def options(self) -> tuple[dict[str, str], int | None]:
        """Options by letter, and the first one's number if the file numbers them."""
        labelled = cells.labelled_options(self.cell("options"))
        keys = sorted(labelled, key=lambda label: (len(label), label))
        options = [cells.text(labelled[label], "each option") or "" for label in keys]
        # Recorded probabilities may come with letters and no texts.
        if any(options) or isinstance(self.layout.columns.get("options"), dict) or None in labelled.values():
            while options and not options[-1]:
                options.pop()
            if "" in options:
                raise ValueError(f"option {keys[options.index('')]} is empty, and a later one is not")
        first = next((n for n in (0, 1) if keys and keys[0] == str(n)), None)
        expected = ascii_uppercase if first is None else [str(first + n) for n in range(MAX_OPTIONS)]
        if len(options) > len(expected):
            raise ValueError(f"there are {len(options)} options, and the limit is {len(expected)}")
        if keys[: len(options)] != list(expected[: len(options)]):
            raise ValueError("the options must be labelled A, B, C... or 1, 2, 3... with none left out")
        return dict(zip(ascii_uppercase, options, strict=False)), first

    def stated_kind(self, has_options: bool, yes_no: bool) -> Any:
        # Users' own "kind" columns mean other things.
        if isinstance(kind := self.cell("kind"), str) and kind.lower() in ("yes-no", "open", "choice"):
            return kind.lower()
        return "yes-no" if not has_options and (yes_no or self.layout.published.yes_no) else None

    def question(self, id: str, subject: str | None, conventions: Conventions) -> Question:
        text, messages = _text(self.cell("question"), "question"), self._messages()
        if not (text or messages or conventions.needs_no_question):
            has_column = "question" in self.layout.columns
            raise ValueError("the question is empty" if has_column else 'it has no "question"')
        returned, (options, _) = self._returned(), self.options()
        if searched := [each for each in returned.pop("messages", ()) if each["role"] == "tool"]:
            messages = [*(messages or [{"role": "user", "content": text}]), *searched]
        row = {"id": id, "subject": subject, **returned}
        for name in self.layout.columns:
            if name in READERS and (value := self._read(name)) is not None:
                row[name] = value
        # `preview --json` gives both, and only the passages have names.
        passages = row.pop("passages", None)
        if isinstance(passages, list) and row.get("context") in (None, joined(passages)):
            row["context"] = passages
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
            turns = turns_of(messages)
            if text is None or question_place(turns, text, None) < len(turns):
                reply = last_reply(messages) or reply
        row |= {
            "question": text or (None if messages else ""),
            "messages": messages,
            "kind": kind,
            "options": options or None,
            "spans": cells.spans(self.cell("spans"), reply),
            "gold": self._gold(options, kind, conventions),
            "reply": reply,
            "cut_off": bool(returned.get("cut_off")) or self._is_cut_off(messages),
            "option_probabilities": probabilities,
        }
        question = Question(**row)
        if question.correct is not None and question.reply is None:
            raise ValueError("correct judges a reply, and there is none (name it with --column reply=NAME)")
        return question

    def _read(self, field: str) -> Any:
        cell, column = self.cell(field), self.layout.columns[field]
        if field == "samples" and isinstance(column, dict):
            cell = [sample for sample in cell.values() if not cells.is_blank(sample)]
        elif field in ("answers", "scores") and str(column).lower() != field:
            # A column of single values gives them its own name.
            cell = cell if isinstance(cells.structure(cell), Mapping | list | None) else {column: cell}
        return READERS[field](cell, field)

    def _is_cut_off(self, messages: Messages | None) -> bool:
        """The column may hold yes and no, or finish reasons."""
        ending = (self.text("cut_off") or "").lower()
        return (ending not in _NOT_CUT_OFF and broke_off(ending)) or "status" in (messages or [{}])[-1]

    def _messages(self) -> Messages | None:
        if (entries := cells.structure(self.cell("messages"))) in (None, []):
            return None
        if not isinstance(entries, list):
            raise ValueError('messages must be a list, such as [{"role": "user", "content": "..."}]')
        if (messages := messages_in(entries)) is None:
            bad = (number for number, entry in enumerate(entries, start=1) if not message_in(entry))
            raise ValueError(f'message {next(bad, 1)} needs a "role": system, user, assistant or tool')
        return messages

    def _gold(self, options: dict[str, str], kind: str | None, conventions: Conventions) -> str | list[str]:
        golds = self.golds(conventions.has_gold_column)
        if options:
            return conventions.choice_gold.read(golds, options, self.layout.gold_name)
        # An open question's several right answers make one reference.
        return "\n".join(filter(None, (conventions.optionless_gold.read(gold, kind) for gold in golds)))

    def _returned(self) -> dict[str, Any]:
        """The reply's cell may hold a server's whole response."""
        cell = self.cell("reply")
        if isinstance(cell, str) and cell.startswith("{") and _WHOLE_RESPONSE.search(cell):
            whole = cells.structure(cell)
            is_completion = isinstance(whole, Mapping) and ("usage" in whole or "_reason" in cell)
            cell = whole if is_completion else cell
        return answered(cell) if isinstance(cell, list | dict) else {"reply": cell}

    def _reply(self, cell: Any, conventions: Conventions, has_probabilities: bool) -> str | None:
        if (reply := _text(cell, "reply")) is not None:
            return cell if isinstance(cell, str) else reply
        # A gap among recorded replies is the model's failure, and must not be answered afresh.
        has_samples = "reply" not in self.layout.columns and (self.cell("samples") or self.cell("answers"))
        has_other_output = cell != "" and (has_probabilities or has_samples)
        return "" if conventions.has_replies and not has_other_output else None


def _text(cell: Any, field: str) -> str | None:
    if isinstance(cell, dict):
        keys = ", ".join(str(key)[:40] for key in list(cell)[:10])
        raise ValueError(
            f"{field} must be text, and is an object with {keys} (pass --column {field}=COLUMN.KEY)"
        )
    return cells.text(cell, field)
