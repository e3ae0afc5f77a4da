"""Writes chosen lines of the sources as one text that a small model can read."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile

from asktwice.checkers.index import Statement
from asktwice.checkers.meanings import Word, words_of
from asktwice.checkers.protocol import Case
from asktwice.rules.asker import patient_facts
from asktwice.rules.speech import in_plain_numbers, without_hesitation
from asktwice.rules.workings import spelled_out

_HEADING = re.compile(r".+?(?:[:?.] |$)")


def excerpt_of(
    case: Case, places: Collection[int], claim: str | None = None, drugs: Sequence[Word] = ()
) -> str:
    """In the sources' order. With a `claim` and its `drugs`, only the working that it calls for is shown."""
    statements = [case.index.statements[place] for place in sorted(set(places))]
    texts = [statement.text for statement in statements]
    facts = patient_facts(case.exchange.question.text, texts) if texts else []
    told = ", ".join(f"{fact.label} {fact.shown}" for fact in facts if fact.is_from_asker)
    lines = [f"The patient's {told}."] * bool(told)
    for at, statement in enumerate(statements):
        lead = _new_lead(statement.lead, statements[at - 1]) if at else statement.lead
        own = _with_drugs(spelled_out(without_hesitation(statement.own), claim, facts, texts[:at]), drugs)
        # Line breaks mean nothing to the encoder, so a list's items are parted by marks.
        goes_on = statement.lead and any(each.lead == statement.lead for each in statements[at + 1 : at + 2])
        lines.append(
            in_plain_numbers(without_hesitation(lead))
            + own
            + ("" if own.rstrip()[-1] in '.!?:;"”' else ";" if goes_on else ".")
        )
    return "\n".join(lines)


def _new_lead(lead: str, last: Statement) -> str:
    """Less the headings, the speaker or the question that the line before has just given."""
    parts = _HEADING.findall(lead)
    if lead == last.lead or (parts and lead in f"{last.text} " and parts[-1] in f"{last.own} "):
        return ""
    if last.lead.startswith(lead) and last.lead.endswith(". "):
        return ""  # Only a paragraph with a title of its own has ended.
    same = sum(takewhile(bool, map(str.__eq__, parts[:-1], _HEADING.findall(f"{last.text} "))))
    return "".join(parts[same:])


def _with_drugs(line: str, drugs: Sequence[Word]) -> str:
    """With the claim's name for a drug: "Advil (ibuprofen)", "anticoagulation (including apixaban)"."""
    words = words_of(line) if drugs else []
    names_drugs = any(word.is_drug for word in words)
    for drug in {drug.key: drug for drug in drugs if drug.written not in line.lower()}.values():
        for word in words:
            if word.key == drug.key or (not names_drugs and word.matters & drug.matters):
                gloss = drug.written if word.key == drug.key else f"including {drug.written}"
                name = re.compile(rf"\b{re.escape(word.written)}\b(?:[ -](?:block|inhibit)[eo]rs?)?", re.I)
                line = name.sub(rf"\g<0> ({gloss})", line, count=1)
                break
    return line
