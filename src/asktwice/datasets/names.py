"""The usual names of each field's column."""

import re
from collections.abc import Iterable
from functools import lru_cache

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
