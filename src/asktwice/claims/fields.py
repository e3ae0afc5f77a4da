"""The fields of a JSON value, each under its keys and the siblings that name its subject."""

import re
from collections.abc import Iterator

from asktwice.claims.collector import Collector, Leads
from asktwice.claims.inline import plain
from asktwice.claims.json_values import Value
from asktwice.claims.placed import Placed
from asktwice.claims.wording import names_subject

_CONFIDENCE = re.compile(r"confidence [\d.]+%?", re.I)
_MOST_SUBJECTS = 3


def fields(value: Value, above: Leads, collector: Collector) -> Iterator[tuple[Placed, Leads]]:
    """The words of each string or number, with what they carry."""
    waiting = [(value, above, 1)]
    while waiting:
        holder, above, depth = waiting.pop()
        collector.allows_depth(depth)
        subjects = _subjects(holder, in_array=depth > 1 and holder.key is None)
        others = [member for member in holder.members if not any(member is one for one in subjects)]
        for member in subjects:
            assert member.words is not None
            words, keyed = plain(member.words), _under_key(member, above, collector)
            collector.claim(words, keyed)
            above = collector.lead(words, keyed, ", ", claimed=True)
        for member in others:
            if depth == 1 and collector.is_reply and len(holder.members) > 1 and _is_own_confidence(member):
                continue
            if member.words is None:
                waiting.append((member, _under_key(member, above, collector), depth + 1))
            else:
                yield member.words, _under_key(member, above, collector)


def _under_key(member: Value, above: Leads, collector: Collector) -> Leads:
    return collector.lead(plain(member.key), above) if member.key else above


def _subjects(holder: Value, in_array: bool) -> list[Value]:
    short = [one for one in holder.members if one.key and one.words and len(one.words) <= 80]
    named = [one for one in short if one.key and names_subject(one.key.text)]
    return named[:_MOST_SUBJECTS] or short[:in_array]


def _is_own_confidence(member: Value) -> bool:
    return bool(
        member.key and member.words and _CONFIDENCE.fullmatch(f"{member.key.text} {member.words.text}")
    )
