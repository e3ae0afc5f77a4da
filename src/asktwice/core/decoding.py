"""The one way from a user's bytes to text."""

ENCODINGS = ("utf_8", "utf_16", "cp1252")
"""The documented ones, in order of preference. Left free, the library reads "50 µg" as Chinese."""
SAMPLE_BYTES = 2**20


def encoding_of(data: bytes) -> str:
    """The first documented encoding that fits `data`, or UTF-8 if none does."""
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=list(ENCODINGS), threshold=100, preemptive_behaviour=False)
    fitting = {name for match in matches for name in match.could_be_from_charset}
    return next((name for name in ENCODINGS if name in fitting), ENCODINGS[0])


def encoding_by_start(start: bytes) -> str:
    """Of a file that is streamed, from its first `SAMPLE_BYTES`."""
    # An even offset beside a line feed splits no character.
    return encoding_of(start[: (start.rfind(b"\n") + 1) // 2 * 2] if len(start) == SAMPLE_BYTES else start)


def decode(data: bytes) -> str:
    """Text with no byte-order mark, and with line feeds. Raises `UnicodeError` if no encoding fits."""
    return data.decode(encoding_of(data)).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
