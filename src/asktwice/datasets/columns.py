"""Decides which column holds which field. A column that is not named here reaches no model."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from string import ascii_uppercase
from typing import NamedTuple

from asktwice.core.errors import InputError
from asktwice.datasets import limits
from asktwice.datasets.names import NAMES, RANKS, field_of, fold, in_series, log_kind
from asktwice.datasets.published import Published, published_layout

# Fields for which --column may list several columns.
_LISTED = ("options", "samples", "answers", "scores")
_MODEL_OUTPUT = ("reply", "samples", "option_probabilities")
# Beside a model's output, these may be what it chose, or whether it was right.
DOUBTFUL_GOLD = ("answer", "correct")
TOO_WIDE = f"it is over the limit of {limits.COLUMNS:,} columns. Keep those that are needed."


class Inferred(NamedTuple):
    """What a file's values say of its columns."""

    columns: Mapping[str, str] = {}
    unread: frozenset[str] = frozenset()
    chat_replies: bool = False
    """Whether its `messages` end with replies."""


@dataclass(frozen=True)
class Layout:
    single: dict[str, str]
    """From field to column."""
    series: dict[str, dict[str, str]]
    """From field, then letter or number, to column."""
    published: Published
    gold_name: str
    """Folded. A column that the user chose counts as `gold`, unless it holds MedMCQA's positions."""


class Columns:
    """The user's choices of column (field to name; an empty name reads none), over the usual names."""

    no_header = (
        'no column is headed "question". Add a header row, or name the column with --column question=NAME.'
    )

    def __init__(self, chosen: Mapping[str, str], inferred: Inferred | None = None) -> None:
        self.chosen = {_field(field): name.strip() for field, name in chosen.items()}
        self.inferred = inferred or Inferred()
        names = [name for name in self.chosen.values() if name]
        parts = [part.strip() for field in _LISTED for part in self.chosen.get(field, "").split(",")]
        self.wanted = list(dict.fromkeys(filter(None, [*names, *parts])))
        """Every column or path that the user may have named."""
        self._layouts: dict[tuple[str, ...], Layout] = {}

    def is_question(self, name: str) -> bool:
        if wanted := self.chosen.get("question") or self.chosen.get("messages"):
            return bool(name) and fold(name) in (fold(wanted), fold(re.split(r"[.\[]", wanted)[0]))
        return field_of(name) in ("question", "messages")

    def is_header(self, names: Iterable[str]) -> bool:
        """Whether rows with these columns hold questions."""
        names = list(names)
        if any(map(self.is_question, names)) or log_kind(names):
            return True
        fields = {*map(field_of, names)}
        if "reply" in fields and ("context" in fields or "input" in map(fold, names)):
            return True
        return "question" in published_layout(set(map(fold, names))).columns

    def count_known(self, names: Iterable[str]) -> int:
        folded = set(map(fold, names))
        chosen = set(map(fold, self.chosen.values()))
        return sum(name in RANKS or name in chosen or bool(in_series(name)) for name in folded)

    def layout(self, names: tuple[str, ...]) -> Layout:
        """Raises `InputError` where the names leave a doubt."""
        if (layout := self._layouts.get(names)) is None:
            if len(self._layouts) >= 256:
                self._layouts.clear()
            layout = self._layouts[names] = self._lay_out(names)
        return layout

    def _lay_out(self, names: tuple[str, ...]) -> Layout:
        if len(names) > limits.COLUMNS:
            raise InputError(TOO_WIDE)
        published = published_layout(set(map(fold, names)))
        chosen_names = set(map(fold, self.wanted))
        implied = {**self.inferred.columns, **published.columns}
        chosen = {
            field: name for field, name in implied.items() if fold(name) not in chosen_names
        } | self.chosen
        single, series = _chosen_columns(chosen, names)
        taken = {*single.values(), *(name for columns in series.values() for name in columns.values())}
        free = [name for name in names if name not in taken and name not in self.inferred.unread]
        settled = {*chosen, *series}
        single |= _usual_columns(free, settled)
        series |= _usual_series(free, {*settled, *single})

        gold_name = fold(single.get("gold", ""))
        if gold_name in DOUBTFUL_GOLD and "gold" in chosen:
            gold_name = "gold"
        output = [field for field in _MODEL_OUTPUT if field in single or field in series]
        output += ["messages"] * self.inferred.chat_replies
        if gold_name in DOUBTFUL_GOLD and output:
            name = single["gold"]
            raise InputError(
                f'"{name}" stands beside "{single.get(output[0], output[0])}" with no "gold", so it may be '
                f"the model's own answer. If it is the right answer, pass --column gold={name}; "
                "if not, pass --column gold= (with no name)."
            )
        return Layout(single, series, published, gold_name)


def _field(name: str) -> str:
    for field in (*NAMES, *ascii_uppercase):
        if fold(name) == fold(field):
            return field
    raise InputError(f'--column: "{name}" is not a field. Use an option\'s letter, or {", ".join(NAMES)}.')


def _chosen_columns(
    chosen: Mapping[str, str], names: tuple[str, ...]
) -> tuple[dict[str, str], dict[str, dict[str, str]]]:
    def find(wanted: str) -> str | None:
        return wanted if wanted in names else next((n for n in names if fold(n) == fold(wanted)), None)

    single: dict[str, str] = {}
    series: dict[str, dict[str, str]] = {}
    for field, wanted in chosen.items():
        if not wanted:
            continue
        if field in _LISTED and "," in wanted and wanted not in names:
            listed = [part.strip() for part in wanted.split(",")]
            labels = {"options": ascii_uppercase, "samples": map(str, range(limits.COLUMNS))}.get(
                field, listed
            )
            parts = zip(labels, listed, strict=False)
            series[field] = {label: name for label, part in parts if (name := find(part))}
        elif name := find(wanted):
            if field in NAMES:
                single[field] = name
            else:
                series.setdefault("options", {})[field] = name
    return single, series


def _usual_columns(names: list[str], settled: set[str]) -> dict[str, str]:
    candidates: dict[str, list[tuple[int, str]]] = {}
    for name in names:
        field, rank = RANKS.get(fold(name), ("", 0))
        if field and field not in settled:
            candidates.setdefault(field, []).append((rank, name))
    columns = {}
    for field, ranked in candidates.items():
        (rank, name), *others = sorted(ranked)
        if others and others[0][0] == rank:
            raise _two_columns(name, others[0][1], field)
        columns[field] = name
    return columns


def _usual_series(names: list[str], settled: set[str]) -> dict[str, dict[str, str]]:
    families: dict[tuple[str, str], dict[str, str]] = {}
    for name in names:
        if fold(name) not in RANKS and (found := in_series(fold(name))) and found[0] not in settled:
            field, prefix, label = found
            family = families.setdefault((field, prefix), {})
            if label in family:
                raise _two_columns(family[label], name, f"{field} {label}")
            family[label] = name
    series: dict[str, dict[str, str]] = {}
    for (field, _), family in families.items():
        if field == "options":
            family = _leading_run(family)
            if len(family) < 2:
                continue
        if field in series:
            raise _two_columns(next(iter(series[field].values())), next(iter(family.values())), field)
        series[field] = dict(sorted(family.items(), key=lambda pair: (len(pair[0]), pair[0])))
    return series


def _leading_run(family: dict[str, str]) -> dict[str, str]:
    """A column "N" or "X" is no option, but one missing letter must not hide those after it."""
    if all(label.isdigit() for label in family):
        return family
    reach = ascii_uppercase[: len(family) + 1]
    return {label: name for label, name in family.items() if label in reach}


def _two_columns(first: str, second: str, field: str) -> InputError:
    return InputError(
        f'both "{first.strip()}" and "{second.strip()}" could be the {field} column. '
        f"Rename one, or choose with --column {field.split()[-1]}=NAME."
    )
