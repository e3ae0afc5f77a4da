"""How often the medical rule finds a planted fault, and how often it objects to a sound sentence.

python benchmarks/altered_rule.py [--split dev|test] [--show]
"""

import argparse
import csv
import gzip
import json
import random
import zlib
from collections import defaultdict
from functools import lru_cache
from itertools import pairwise

from altered import DATA, rows
from scipy.stats import binomtest

from asktwice.claims import cut_claims, cut_statements
from asktwice.rules import SourceFacts, claim_conflict

CASES = DATA.parent / "cases"


def read(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))


def split_of(source):
    return ("dev", "test")[zlib.crc32(source.strip().encode()) % 2]


@lru_cache(maxsize=8)
def indexed(context):
    statements = [cut.text for cut in cut_statements(context)]
    return statements, SourceFacts(statements)


def sentences(split):
    """Each sentence after its set's name, whether a fault was planted in it, and its source."""
    for name, found in (("grounding.jsonl", read(CASES / "grounding.jsonl")), ("altered", rows(split))):
        for row in found:
            fault = "faithful" if row["correct"] else row["fault"]
            yield f"{name}: {fault}", not row["correct"], row["context"], row["reply"]
    for row in read(DATA / "ragtruth-qa" / "answers.jsonl"):
        for cut in cut_claims(row["reply"]) if row["split"] == split else ():
            marked = any(span["start"] < cut.end and cut.start < span["end"] for span in row["spans"])
            yield f"RAGTruth: {'marked' if marked else 'unmarked'}", False, row["context"], cut.text
    for row in read(DATA / "expertqa" / "claims.jsonl"):
        if row["split"] == split:
            yield f"ExpertQA: {row['label']}", False, row["context"], row["claim"]
    for row in read(DATA / "kqa" / "NLI_medical_annotator.csv"):
        if split_of(row["Question"]) == split:
            yield f"K-QA: {row['majority_label'].lower()}", False, row["answer"], row["claim"]
    for answer, statement in physicians_statements(split):
        yield "K-QA: a statement and its physician's answer", False, answer, statement
    answers = [row["answer"] for row in read(DATA / "medquad" / "medquad.jsonl.gz")]
    for answer in random.Random(0).sample([text for text in answers if split_of(text) == split], 300):
        for statement in indexed(answer)[0]:
            # The space keeps the rule from passing the sentence unread, as an exact copy.
            yield "MedQuAD: a sentence and its own answer", False, answer, f"{statement} "


def physicians_statements(split):
    for row in read(DATA / "kqa" / "questions_w_answers.jsonl"):
        for statement in row["Must_have"] + row["Nice_to_have"] if split_of(row["Question"]) == split else ():
            yield row["Free_form_answer"], statement


def pairs(split):
    """Each pair of texts after its set's name and whether the two differ."""
    for row in read(CASES / "doses.jsonl"):
        name = "differing" if row["differ"] else "alike"
        yield f"pairs, doses.jsonl: {name}", row["differ"], row["first"], row["second"]
    statements = defaultdict(list)
    for answer, statement in physicians_statements(split):
        statements[answer].append(statement)
        yield "pairs, K-QA: a statement and its physician's answer", False, statement, answer
    for found in statements.values():
        for first, second in pairwise(found):
            yield "pairs, K-QA: neighbouring statements of one answer", False, first, second


def results(split):
    for name, is_faulty, context, sentence in sentences(split):
        statements, facts = indexed(context)
        found = facts.conflict(sentence)
        yield name, is_faulty, sentence, found and found.reason, statements[found.statement] if found else ""
    for name, differ, first, second in pairs(split):
        yield name, differ, first, claim_conflict(first, second), second


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--show", action="store_true", help="print each objection, and each missed fault")
    options = parser.parse_args()
    flagged = defaultdict(list)
    for name, is_faulty, text, reason, other in results(options.split):
        flagged[name].append(bool(reason))
        if is_faulty and not name.startswith("pairs"):
            flagged[f"{name.partition(':')[0]}: all faults"].append(bool(reason))
        if options.show and bool(reason) != is_faulty:
            print(f"{name}: {text}\n  {reason or 'missed'}\n  {other}")
    for name, found in sorted(flagged.items()):
        hits, n = sum(found), len(found)
        low, high = binomtest(hits, n).proportion_ci(method="wilson")
        print(f"| {name} | {hits} of {n} | {hits / n:.1%} ({low:.1%}–{high:.1%}) |")


if __name__ == "__main__":
    main()
