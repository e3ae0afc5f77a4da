"""Decides which column holds which field. A column that is not named here reaches no model."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from string import ascii_uppercase
from typing import Any, NamedTuple

from asktwice.core.errors import InputError
from asktwice.datasets import limits
from asktwice.datasets.published import Published, published_layout

# For each field, groups of names in falling order of trust. Two columns in one group are ambiguous.
# A new name for `id` would change the ids of rows that stored runs already hold.
NAMES = {
    "id": ("id", "questionid qid", "pubid pmid", "uid itemid"),
    "question": (
        *("question", "questiontext stem questionstem sent1", "questions query prompt", "text"),
        "userinput",
    ),
    "messages": ("messages", "conversations", "conversation"),
    "kind": ("kind",),
    "options": ("options choices answeroptions answerchoices",),
    "context": (
        *("context", "contexts contextcontexts", "abstract passage vignette"),
        *("retrievedcontexts retrievalcontext", "patientnote", "clinicalnote"),
    ),
    "passages": ("passages",),
    "gold": (
        "gold",
        "answeridx cop finaldecision correctoption goldlabel answerletter correctletter",
        "answerindex goldanswer groundtruth correctanswer rightanswer answerkey",
        "answer label",
        *("correct", "correctanswers", "groundtruthanswer", "groundtruths"),
    ),
    "several": ("several",),
    "numbered": ("numbered",),
    "reference": ("reference", "referenceanswer freeformanswer"),
    "must_have": ("musthave",),
    "subject": ("subject", "subjectname", "specialty speciality", "category", "topic", "metainfo"),
    "reply": (
        "reply",
        "response modelreply modelresponse modeloutput",
        "modeloutputs",
        "generatedtext",
        "actualoutput",
        "output",
        "completion",
    ),
    "cut_off": ("cutoff", "finishreason", "stopreason donereason"),
    "samples": ("samples", "replies", "multiresponses"),
    "option_probabilities": ("optionprobabilities", "allprobs optionprobs"),
    # Its name alone does not tell a verdict from a right answer: see question_file.py.
    "correct": (),
    "spans": ("spans",),
    "answers": ("answers",),
    "scores": ("scores",),
    "model": ("model", "modelname"),
    "group": ("group", "conversationid", "threadid", "sessionid"),
}
RANKS = {
    name: (field, rank)
    for field, groups in NAMES.items()
    for rank, group in enumerate(groups)
    for name in group.split()
}
# Fields that a table may spread over lettered or numbered columns.
_SERIES = {
    "options": re.compile(r"(?:options?|choices?|answer|opt|op|ending)(\d\d?|[a-z])|([a-z])"),
    "option_probabilities": re.compile(r"(?:optionprobabilities|probability|prob)([a-z]|yes|no|maybe)"),
    "samples": re.compile(r"samples?(\d{1,3})"),
}
# Fields for which --column may list several columns.
_LISTED = ("options", "samples", "answers", "scores")
_MODEL_OUTPUT = ("reply", "samples", "option_probabilities")
# Beside a model's output, these may be what it chose, or whether it was right.
DOUBTFUL_GOLD = ("answer", "correct")
TOO_WIDE = f"it is over the limit of {limits.COLUMNS:,} columns. Keep those that are needed."


def fold(name: str) -> str:
    return _folded(name[:200])


@lru_cache(maxsize=4096)
def _folded(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def field_of(name: str) -> str | None:
    return RANKS.get(fold(name), (None,))[0]


def usual_name(field: str, names: Iterable[str]) -> str | None:
    """The most trusted of these names for the field."""
    return min(
        (name for name in names if field_of(name) == field), key=lambda n: RANKS[fold(n)], default=None
    )


def in_series(folded: str) -> tuple[str, str, str] | None:
    """The field, the prefix and the label of a name such as `optionb`."""
    for field, pattern in _SERIES.items():
        if match := pattern.fullmatch(folded):
            label = match[match.lastindex or 0]
            return field, folded.removesuffix(label), label.upper()
    return None


def name_like(wanted: str, names: Collection[Any]) -> Any:
    """That very name, or else the first that differs only in case and punctuation."""
    return wanted if wanted in names else next((n for n in names if fold(str(n)) == fold(wanted)), None)


class Layout(NamedTuple):
    columns: dict[str, str | dict[str, str]]
    """From a field to its column, or to its several columns by letter or number."""
    published: Published
    gold_name: str
    """Folded. A column that the user chose counts as `gold`, unless it holds MedMCQA's positions."""


class Columns:
    """The user's choices of column (field to name; an empty name reads none), over the usual names."""

    def __init__(self, chosen: Mapping[str, str]) -> None:
        self.chosen = {_field(field): name.strip() for field, name in chosen.items()}
        parts = [part.strip() for field in _LISTED for part in self.chosen.get(field, "").split(",")]
        self.wanted = list(dict.fromkeys(filter(None, [*self.chosen.values(), *parts])))
        """Every column or path that the user may have named."""
        self.inferred: dict[str, str] = {}
        """This and the next two are what the file's values say, and are set before any row is laid out."""
        self.unread: set[str] = set()
        self.chats_end_with_replies = False
        self._layouts: dict[tuple[str, ...], Layout] = {}

    def layout(self, names: tuple[str, ...]) -> Layout:
        """Raises `InputError` where the names leave a doubt."""
        if len(self._layouts) > 256:
            self._layouts.clear()
        return self._layouts.get(names) or self._layouts.setdefault(names, self._lay_out(names))

    def _lay_out(self, names: tuple[str, ...]) -> Layout:
        if len(names) > limits.COLUMNS:
            raise InputError(TOO_WIDE)
        published = published_layout(set(map(fold, names)))
        wanted = set(map(fold, self.wanted))
        implied = {**self.inferred, **published.columns}
        chosen = {field: name for field, name in implied.items() if fold(name) not in wanted} | self.chosen
        columns = _chosen_columns(chosen, names)
        taken = {*self.unread, *(name for column in columns.values() for name in names_in(column))}
        free = [name for name in names if name not in taken]
        columns |= _usual_columns(free, {*chosen, *columns})
        columns |= _usual_series(free, {*chosen, *columns})

        gold_name = fold(gold := str(columns.get("gold", "")))
        if gold_name not in DOUBTFUL_GOLD:
            return Layout(columns, published, gold_name)
        output = [field for field in _MODEL_OUTPUT if field in columns]
        output += ["messages"] * self.chats_end_with_replies
        if output and "gold" not in chosen:
            beside = column if isinstance(column := columns.get(output[0]), str) else output[0]
            raise InputError(
                f'"{gold}" stands beside "{beside}" with no "gold", so it may be the model\'s own answer. '
                f"If it is the right answer, pass --column gold={gold}; "
                "if not, pass --column gold= (with no name)."
            )
        return Layout(columns, published, "gold" if "gold" in chosen else gold_name)


def names_in(column: str | dict[str, str]) -> Iterable[str]:
    return [column] if isinstance(column, str) else column.values()


def _field(name: str) -> str:
    for field in (*NAMES, *ascii_uppercase):
        if fold(name) == fold(field):
            return field
    raise InputError(f'--column: "{name}" is not a field. Use an option\'s letter, or {", ".join(NAMES)}.')


def _chosen_columns(chosen: Mapping[str, str], names: tuple[str, ...]) -> dict[str, str | dict[str, str]]:
    columns: dict[str, str | dict[str, str]] = {}
    lettered: dict[str, str] = {}
    for field, wanted in chosen.items():
        if field in _LISTED and "," in wanted and wanted not in names:
            listed = [part.strip() for part in wanted.split(",")]
            labels = {"options": ascii_uppercase, "samples": map(str, range(len(listed)))}.get(field, listed)
            parts = zip(labels, listed, strict=False)
            columns[field] = {label: name for label, part in parts if (name := name_like(part, names))}
        elif wanted and (name := name_like(wanted, names)):
            (columns if field in NAMES else lettered)[field] = name
    if lettered and isinstance(options := columns.setdefault("options", {}), dict):
        options |= lettered
    return columns


def _usual_columns(names: list[str], settled: set[str]) -> dict[str, str]:
    columns = {}
    for field in dict.fromkeys(map(field_of, names)):
        if field and field not in settled:
            (rank, name), *others = sorted((RANKS[fold(n)], n) for n in names if field_of(n) == field)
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
        if field == "options" and not all(map(str.isdigit, family)):
            # A column "N" or "X" is no option, but one missing letter must not hide those after it.
            family = {label: family[label] for label in family if label in ascii_uppercase[: len(family) + 1]}
        if field == "options" and len(family) < 2:
            continue
        if field in series:
            raise _two_columns(next(iter(series[field].values())), next(iter(family.values())), field)
        series[field] = dict(sorted(family.items(), key=lambda pair: (len(pair[0]), pair[0])))
    return series


def _two_columns(first: str, second: str, field: str) -> InputError:
    return InputError(
        f'both "{first.strip()}" and "{second.strip()}" could be the {field} column. '
        f"Rename one, or choose with --column {field.split()[-1]}=NAME."
    )
