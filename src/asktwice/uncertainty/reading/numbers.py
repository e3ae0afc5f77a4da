"""A reply to options that were numbered, put in the letters that the options have here."""

import re

from asktwice.core.question import Question

_ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x")
_NUMBER = rf"\b(?:\d\d?|{'|'.join(_ROMAN)})\b"
_NUMBERS = rf"{_NUMBER}(?:(?:, |,? (?:and|or) | ?/ ?){_NUMBER}){{0,9}}"
# "2.5 mg", "2 days" and "i.v." are no labels.
_ENDS = r"(?=[*_]{0,2}(?:[ \t]*$|[)\]]|[.,:;](?!\w)| [-–—] (?!\d)| \(| (?:is|because|since)\b))"
_NAMED = r"\b(?:options?|choices?|number|no\.)"
_CHOSEN = re.compile(
    rf"(?:(?P<named>{_NAMED})|\banswers?(?: is| are)?|\b(?:it's|it is))[\s*_:#(\[\"]{{1,8}}"
    rf"(?P<numbers>{_NUMBERS}){_ENDS}",
    re.I | re.M,
)
# A reply may also open with the first item of a list, which chooses nothing.
_OPENING = re.compile(rf"\A[*_(\[]{{0,3}}(?P<numbers>{_NUMBER})(?=[*_)\].]{{0,4}}\Z)", re.I)


def in_letters(text: str, question: Question) -> str:
    """With "Answer: 2" as "Answer: B", if the question's options were numbered."""
    if not question.numbered or not (options := question.options):
        return text
    letters = {str(place): letter for place, letter in enumerate(options, start=1)}
    letters |= dict(zip(_ROMAN, options, strict=False))

    def lettered(found: re.Match[str]) -> str:
        def letter(number: re.Match[str]) -> str:
            chosen = letters.get(number[0].lower(), number[0])
            # Among the options "2" and "4", "Answer: 2" may mean either.
            same_text = [each for each, words in options.items() if words == number[0]]
            return " or ".join(dict.fromkeys([chosen, *same_text * (found.groupdict().get("named") is None)]))

        before = text[found.start() : found.start("numbers")]
        return re.sub(r"number|no\.|#", "option ", before, flags=re.I) + re.sub(
            _NUMBER, letter, found["numbers"], flags=re.I
        )

    return (_OPENING if _OPENING.match(text) else _CHOSEN).sub(lettered, text)
