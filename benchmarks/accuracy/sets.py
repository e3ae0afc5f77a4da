"""The labelled claims, each in a development part and a test part. No source is in both."""

import csv
import gzip
import hashlib
import json
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from asktwice.checkers.index import SourceIndex
from asktwice.checkers.protocol import Case
from asktwice.claims import cut_claims
from asktwice.core.exchange import Exchange
from asktwice.core.question import Question
from asktwice.sources.chats import sources_of
from benchmarks.measuring import DATA

CASES = DATA.parent / "cases"
# The limits were chosen on these. docs/accuracy.md says what has been seen of the others.
CLINICAL_DEV = frozenset(
    [
        "t09",
        "t10",
        "t11",
        "t12",
        "t13",
        "t14",
        "t15",
        "t16",
        "t25",
        "t26",
        "t27",
        "t28",
        "l02",
        "l06",
        "l12",
        "l16",
    ]
)
EXPERTQA_DRAW = 100  # of each label


class Item(NamedTuple):
    """One label, on the claims at `case.places`. Its doubt is that of the worst of them."""

    id: str
    split: str
    group: str
    case: Case
    wrong: bool
    kind: str = ""
    wrong_words: tuple[int, int] | None = None


def chance(*key):
    """From 0 to 1, and the same in every run."""
    return int(hashlib.sha256(repr(key).encode()).hexdigest()[:8], 16) / 16**8


def lines(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def case_of(question, context, reply):
    asked = Question(text=question, context=context, reply=reply)
    index, sources = _read(tuple(sources_of(asked, (), ())))
    return Case.of(Exchange(asked, (), reply, "supplied", sources), cut_claims(reply, question), index)


@lru_cache(maxsize=8)
def _read(sources):
    return SourceIndex(sources), sources


def within(case, start, end):
    places = [place for place, cut in enumerate(case.claims) if cut.start < end and start < cut.end]
    return replace(case, places=range(places[0], places[-1] + 1) if places else range(0))


def clinical_rows():
    return [
        row | {"split": "dev" if row["id"] in CLINICAL_DEV else "test"}
        for row in lines(CASES / "clinical.jsonl")
    ]


def clinical():
    """Each sentence in its faithful reply, and each fault in the reply that it spoils."""
    for row in clinical_rows():
        texts = [sentence["text"] for sentence in row["sentences"]]
        replies = [
            (texts, at, False, each["label"].replace("no-fact", "small talk"), "")
            for at, each in enumerate(row["sentences"])
        ]
        for fault in row["faults"]:
            at, is_added = fault["replaces"], fault["replaces"] is None
            at = len(texts) // 2 if is_added else at
            spoiled = [*texts[:at], fault["text"], *texts[at + 1 - is_added :]]
            replies.append((spoiled, at, True, fault["kind"], fault["wrong_words"]))
        for number, (sentences, at, wrong, kind, words) in enumerate(replies):
            start = sum(len(text) + 1 for text in sentences[:at])
            case = case_of(row["question"], row["context"], " ".join(sentences))
            first = start + sentences[at].find(words)
            marked = (first, first + len(words)) if words else None
            case = within(case, start, start + len(sentences[at]))
            yield Item(f"{row['id']} {number}", row["split"], row["id"], case, wrong, kind, marked)


def traps():
    """Whole replies. They were all read while the checker was written, so none is held out."""
    for number, row in enumerate(lines(CASES / "traps.jsonl"), start=1):
        if row["kind"] not in ("omission", "empty-retrieval", "fhir"):
            case = case_of(row.get("question", ""), row["context"], row["reply"])
            yield Item(str(number), "dev", str(number), case, row["expected"] == "review", row["kind"])


def grounding():
    """Paraphrases and near copies with one fact changed. None was read while the checker was written."""
    for number, row in enumerate(lines(CASES / "grounding.jsonl")):
        case = case_of(row["question"], row["context"], row["reply"])
        yield Item(str(number), "test", row["context"], case, not row["correct"], row["fault"])


def ragtruth():
    """A claim is wrong if it overlaps a span that RAGTruth's annotators marked."""
    rows = lines(DATA / "ragtruth-qa" / "answers.jsonl")
    questions = sorted({row["question"] for row in rows}, key=lambda q: hashlib.sha256(q.encode()).digest())
    for row in sorted(rows, key=lambda row: questions.index(row["question"])):
        split = "dev" if questions.index(row["question"]) < len(questions) // 2 else "test"
        case = case_of(row["question"], row["context"], row["reply"])
        for place, cut in enumerate(case.claims):
            wrong = any(span["start"] < cut.end and cut.start < span["end"] for span in row["spans"])
            one = replace(case, places=range(place, place + 1))
            yield Item(f"{row['id']} {cut.start}", split, row["question"], one, wrong)


def kqa():
    """The source is a model's answer, and the claim a physician's statement."""
    with (DATA / "kqa" / "NLI_medical_annotator.csv").open(encoding="utf-8", newline="") as file:
        rows = [*csv.DictReader(file)]
    for number, row in enumerate(rows):
        case = case_of(row["Question"], row["answer"], row["claim"])
        split = "dev" if chance(row["Question"]) < 1 / 3 else "test"
        yield Item(str(number), split, row["Question"], case, row["majority_label"] != "Entailment")


def primock():
    """The sentences of a note are checked in their note, as the items of a list."""
    rows = lines(DATA / "primock57-checklists" / "pairs.jsonl.gz")
    dev = sorted({row["group"] for row in rows}, key=chance)[:3]
    for row in rows:
        note = [each for each in rows if (each["group"], each["note"]) == (row["group"], row["note"])]
        start = sum(len(each["reply"]) + 3 for each in note[: note.index(row)]) + 2
        case = case_of("", row["context"], "\n".join(f"- {each['reply']}" for each in note))
        case = within(case, start, start + len(row["reply"]))
        split = "dev" if row["group"] in dev else "test"
        yield Item(row["id"], split, row["group"], case, row["label"] != "supported")


def expertqa():
    rows = [row for row in lines(DATA / "expertqa" / "claims.jsonl") if row["split"] == "test"]
    for label in ("supported", "unsupported"):
        drawn = sorted((row for row in rows if row["label"] == label), key=lambda row: chance(row["id"]))
        for row in drawn[:EXPERTQA_DRAW]:
            case = case_of(row["question"], row["context"], row["claim"])
            yield Item(row["id"], "test", row["question"], case, label == "unsupported")


SETS = {each.__name__: each for each in (clinical, traps, grounding, ragtruth, kqa, primock, expertqa)}
