"""What must hold of the claims of any reply, and the public answers that it is checked on."""

import gzip
import json
import re
from itertools import pairwise

from asktwice.claims import cut_claims
from asktwice.claims.markup import Placed
from asktwice.claims.wording import sentences, states_nothing
from asktwice.prose.wrapping import thinking_spans

# Written apart from the cutter's own patterns, so that a fault in those shows here.
_MARKUP = re.compile(
    r"(?:^|(?<=\s))[(*]{0,2}\d{1,3}[.)](?=\D)|\[\^?\d[\d, –-]*\]|\]\([^\s]*\)|</?[a-z]+\d?\b[^<>]*>|```\w*"
    r"|&#?\w+;|\\[A-Za-z]+|\b(?:Explanation|Reasoning|Rationale):"
)


def faults(reply):
    """What is wrong with the reply's claims: a span outside it, an overlap, or a visible word in none."""
    cuts = cut_claims(reply)
    found = [f"outside: {cut}" for cut in cuts if not 0 <= cut.start < cut.end <= len(reply)]
    found += [f"overlap: {one}, {other}" for one, other in pairwise(cuts) if one.end > other.start]
    found += [f"not in its text: {word}" for cut in cuts for word in _unsaid(reply, cut)]
    left = list(reply)
    places = [place for cut in cuts for place in (cut[:2], *cut.carried)]
    for start, end in (*places, *thinking_spans(reply), *(mark.span() for mark in _MARKUP.finditer(reply))):
        left[start:end] = "\n" * (end - start)
    for line in re.findall(r"[^\W_](?:.*[^\W_])?", "".join(left)):
        found += [
            f"lost: {part.text}" for part in sentences(Placed.of(line)) if not states_nothing(part.text)
        ]
    return found


def _unsaid(reply, cut):
    span = reply[cut.start : cut.end]
    for start, end in reversed(thinking_spans(span)):
        span = f"{span[:start]} {span[end:]}"
    return [word for word in re.findall(r"[^\W_]+", _MARKUP.sub(" ", span)) if word not in cut.text]


def medquad_answers(data):
    with gzip.open(data / "medquad/medquad.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [answer for line in lines if (answer := json.loads(line)["answer"])]


def expertqa_rows(data):
    with (data / "expertqa/answers.jsonl").open(encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def judged_sentences_in_a_claim(rows):
    """For each sentence that an expert judged, whether it overlaps a claim."""
    return [
        any(cut.start < span["end"] and span["start"] < cut.end for cut in cuts)
        for row in rows
        for cuts in [cut_claims(row["reply"])]
        for span in row["spans"]
    ]
