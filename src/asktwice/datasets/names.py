"""What a column's name says: its field, its kind of log, or what it looks like."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import Literal

from asktwice.core.errors import InputError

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
    # Its name alone does not tell a verdict from a right answer: see roles.py.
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
Kind = Literal["batch", "calls", "deepeval", "harness", "inspect", "langfuse", "langsmith"]

_OF_LANGFUSE = {"traceid", "sessionid", "userid", "projectid", "timestamp", "starttime", "observations"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")
_WRITER = r"(?:model|llm|ai|bot|chatbot|gpt|assistant|generated|predicted|system|actual|rag)"
_RIGHT_ANSWER = re.compile(r"(?:expected|reference|ideal|gold|target|correct|ground truth|human) ")
# Each is matched against the whole name, as lower-case words without digits.
_LOOKS = {
    "reply": (
        "a model's reply",
        r"(?:.* )?(?:outputs?|completions?|generations?|predictions?|responses?|reply|assistant)(?: text)?"
        rf"|preds?|{_WRITER}(?: .*)? (?:answers?|text|message|preds?)",
    ),
    "context": (
        "a context",
        r"(?:.* )?(?:contexts?|passages?|documents?|docs|chunks|snippets|evidence|sources|vignette|background"
        r"|(?:patient|clinical|case|medical|source) (?:notes?|history|record|report|summary|text))"
        r"|case|history",
    ),
    "options": ("options", r"(?:.* )?(?:options|choices|alternatives|distractors?|candidates)|answers"),
}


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


def log_kind(columns: Iterable[str]) -> Kind | None:
    names = list(columns)
    folded = set(map(fold, names))
    if {"docid", "doc", "resps"} <= folded:
        return "harness"
    if {"epoch", "input", "target", "output"} <= folded:
        return "inspect"
    if "customid" in folded and folded & {"body", "response"} and "question" not in folded:
        return "batch"
    if any(field_of(name) in ("question", "messages") for name in names):
        return None
    if {"input", "actualoutput"} <= folded or ("turns" in folded and folded & {"metricsdata", "scenario"}):
        return "deepeval"
    if {"request", "response"} <= folded:
        return "calls"
    if "inputs" in folded or any(name.startswith("inputs.") for name in names):
        return "langsmith"
    return "langfuse" if "input" in folded and folded & _OF_LANGFUSE else None


def lookalike_notes(ignored: Iterable[str], read: Collection[str]) -> Iterator[str]:
    """`read` holds the fields that have a column, or that the user has said have none.

    Raises `InputError` for what looks like a reply, since a run would check one of its own in its place.
    """
    words = {name: " ".join(_WORD.findall(name[:200])).lower() for name in ignored}
    words = {name: text for name, text in words.items() if not _RIGHT_ANSWER.match(text)}
    for field, (what, looks) in _LOOKS.items():
        # Beside options, `answer` is the right one's text.
        pattern = looks + "|answer" * (field == "reply" and "options" not in read)
        names = [name.strip() for name, text in words.items() if re.fullmatch(pattern, text)]
        if names and field not in read:
            listed = ", ".join(f'"{name}"' for name in names[:5])
            flag = shlex.quote(f"{field}={names[0]}")
            if field == "reply" and "option_probabilities" not in read:
                raise InputError(
                    f"{listed} may hold {what}. To check it, pass --column {flag}; "
                    "to have the model write new replies, pass --column reply= (with no name)."
                )
            yield f"Ignored, though it looks like {what}: {listed}. To read it, pass --column {flag}."
