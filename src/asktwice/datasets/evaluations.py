"""The logs of Inspect (a zip of JSON files, or one document) and of lm-evaluation-harness."""

import math
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from asktwice.core.errors import InputError
from asktwice.core.messages import turns_of
from asktwice.core.question import YES_NO
from asktwice.datasets import cells, limits
from asktwice.datasets.calls import Messages, answered, asked, decoded, messages_in
from asktwice.datasets.cells import parse_json
from asktwice.datasets.columns import Columns
from asktwice.datasets.rows import Fields
from asktwice.datasets.source import Row, Source

_ATTACHMENT = "attachment://"
_NOT_READ = ("id", "gold", "reply", "samples", "option_probabilities")
_DOC_COLUMNS = Columns(dict.fromkeys(_NOT_READ, ""))


def archive_rows(source: Source) -> Iterator[Row]:
    # Inspect compresses with Zstandard.
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    try:
        with zipfile.ZipFile(source.path) as archive:
            names = {name for name in archive.namelist() if name.startswith("samples/") and name[-1] != "/"}
            sizes = [archive.getinfo(name).file_size for name in names]
            if max(sizes, default=0) > limits.WHOLE_FILE_BYTES or sum(sizes) > limits.FILE_BYTES:
                raise source.refusal(f"a sample may hold {limits.WHOLE_FILE_BYTES // limits.MIB} MiB.")
            for number, name in enumerate(sorted(names, key=lambda name: (len(name), name)), start=1):
                with archive.open(name) as member:
                    content = member.read(limits.WHOLE_FILE_BYTES)
                yield Row(number, with_own_id(parse_json(content.decode())))
    except (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, ValueError, RuntimeError):
        raise source.refusal(
            "it is not a whole Inspect log. Wait for its task to end, or copy it again."
        ) from None


def with_own_id(sample: Any) -> dict[str, Any]:
    """A sample is logged once an epoch, under one id. Its epochs are not independent."""
    if not isinstance(sample, dict):
        return {}
    id, epoch = sample.get("id"), sample.get("epoch")
    return {**sample, "id": id if epoch in (1, None) else f"{id}-epoch-{epoch}", "group": id}


def inspect_fields(row: Mapping[str, Any]) -> dict[str, Any]:
    given, output, messages = (_resolved(row.get(key), row) for key in ("input", "output", "messages"))
    found = {**asked(given), "reply": None, "gold": row.get("target")}
    if isinstance(output, Mapping) and output.get("choices") and not row.get("error"):
        found |= answered(output)
        # After shuffling options, Inspect rewrites this alone to the sample's own letters.
        found["reply"] = output.get("completion") or found["reply"]
    chat = messages_in(messages)
    if isinstance(choices := row.get("choices"), list) and choices:
        return found | _as_shown(choices, found["gold"], chat or [])
    return found | ({"messages": chat} if chat else {})


def _as_shown(choices: list[Any], target: Any, chat: Messages) -> dict[str, Any]:
    """The options under the letters that the prompt gave them, since the reply uses those."""
    own = dict(zip(ascii_uppercase, map(str, choices), strict=False))
    prompt = "".join(f"\n{turn.text}\n" for turn in turns_of(chat) if turn.role == "user")
    moved = {old: new for old, text in own.items() for new in own if f"\n{new}) {text}\n" in prompt}
    if len(set(moved.values())) < len(choices):
        return {"options": choices}
    targets = target if isinstance(target, list) else [target]
    return {
        "options": {moved[old]: text for old, text in own.items()},
        "gold": [moved.get(str(letter), letter) for letter in targets],
    }


def _resolved(value: Any, sample: Mapping[str, Any]) -> Any:
    """Inspect stores a long text once, and refers to it."""
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        attachments = sample.get("attachments")
        if (
            not isinstance(attachments, Mapping)
            or (key := value.removeprefix(_ATTACHMENT)) not in attachments
        ):
            raise ValueError("it refers to an attachment that the log lacks")
        return attachments[key]
    if isinstance(value, list):
        return [_resolved(part, sample) for part in value]
    if isinstance(value, Mapping):
        return {key: _resolved(part, sample) for key, part in value.items()}
    return value


def first_filter(
    rows: Callable[[], Iterable[Mapping[str, Any]]],
) -> Callable[[Mapping[str, Any]], dict[str, Any] | None]:
    """Each question is written once for each way of extracting its answer, with the same reply."""
    first = next(iter(rows()), {}).get("filter")
    return lambda row: {} if row.get("filter") == first else None


def harness_fields(row: Mapping[str, Any]) -> dict[str, Any]:
    requests = [_listed(request) for request in _listed(decoded(row.get("arguments")))]
    responses = [_listed(response) for response in _listed(decoded(row.get("resps")))]
    if not requests or len(requests) != len(responses) or not all((*requests, *responses)):
        raise ValueError('it needs "arguments", and one entry of "resps" for each')
    prompt, target = requests[0][0], cells.text(row.get("target"), "target") or ""
    whole = asked(decoded(prompt))
    own = _of_doc(decoded(row.get("doc")))
    found = {"id": row.get("docid"), **(own if "question" in own else whole)}
    if isinstance(reply := responses[0][0], str):
        options = own.get("options", {})
        return {**found, "gold": _gold(target, list(options)), "reply": reply, "samples": responses[0][1:]}
    # For mutual information, the harness asks about each choice again, without the prompt.
    scored = [
        (each, response[0]) for each, response in zip(requests, responses, strict=True) if each[0] == prompt
    ]
    if len(scored) < 2:
        raise ValueError("it holds neither a reply nor choices under one prompt")
    texts = [str(request[-1]).strip() for request, _ in scored]
    labels = list(ascii_uppercase[: len(texts)])
    if {text.lower() for text in texts} <= {*YES_NO}:
        labels = [text.lower() for text in texts]
        found |= {"kind": "yes-no", "options": None}
    elif [text.strip("().") for text in texts] != labels:
        found["options"] = texts
    elif list(own.get("options", ())) != labels or not _in_order(own["options"].values(), prompt):
        found = {"id": found["id"], **whole, "options": dict.fromkeys(labels, "")}
    weights = _softmax([_listed(response) for _, response in scored])
    return {
        **found,
        "gold": _gold(target, labels),
        "option_probabilities": dict(zip(labels, weights, strict=False)),
    }


def _of_doc(doc: Any) -> dict[str, Any]:
    """The task's own row, where its columns have usual names. The prompt may hold worked examples too."""
    with suppress(ValueError, InputError):
        if isinstance(doc, Mapping):
            row = {str(name): cell for name, cell in doc.items()}
            fields = Fields(row, _DOC_COLUMNS.layout(tuple(row)))
            found = {name: fields.cell(name) for name in ("question", "context", "subject")}
            return {name: cell for name, cell in (found | {"options": fields.options()[0]}).items() if cell}
    return {}


def _in_order(options: Iterable[str], prompt: Any) -> bool:
    """A task may shuffle the options on their way into the prompt."""
    text, end = str(prompt), None
    for option in reversed(list(options)):
        if (end := text.rfind(option, 0, end)) < 0:
            return not any(option in text for option in options)
    return True


def _gold(target: str, labels: list[str]) -> str:
    """To the harness, a whole number is a choice's position."""
    is_position = target.isdecimal() and len(target) < 3 and int(target) < len(labels)
    label = labels[int(target)] if is_position else target
    # In brackets, a letter cannot be taken for an option's text.
    return f"({label})" if len(label) == 1 and label in labels else label


def _softmax(responses: list[list[Any]]) -> list[float]:
    try:
        logs = [float(response[0]) for response in responses]
    except (TypeError, ValueError, IndexError):
        raise ValueError('each entry of "resps" must start with a log-likelihood') from None
    weights = [math.exp(log - max(logs)) for log in logs]
    return [weight / sum(weights) for weight in weights]


def _listed(value: Any) -> list[Any]:
    """Later versions write lists as objects with the keys arg_0, arg_1 and so on."""
    return (
        list(value.values()) if isinstance(value, Mapping) else value if isinstance(value, list) else [value]
    )
