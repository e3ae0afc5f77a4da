"""Points out ignored columns that look like a field which the file would otherwise go without."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator

from asktwice.core.errors import InputError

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
