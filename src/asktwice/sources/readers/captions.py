"""WebVTT and SubRip transcripts. A cue ends wherever the time ran out, so a speaker's cues are joined."""

import html
import re

from asktwice.core.source import Source
from asktwice.sources.readers.base import SourceFile, Unreadable
from asktwice.sources.readers.writing import squeezed

# Subtitle libraries drop "<5 mg or >" as a tag, or take the next cue's id for speech.
_TIMES = re.compile(r"^[ \t]*[\d:.,]+ *--> *[\d:.,]+.*\n?", re.MULTILINE)
_TAG = re.compile(r"</?(?:[biuc]|v|ruby|rt|lang|font)(?:[. ][^<>]*)?>|<[\d:.]{7,}>|\{\\[^{}]*\}", re.I)
_VOICE = re.compile(r"<v(?:\.[^\s>]*)? ([^<>]+)>")
_SPEAKER = re.compile(
    r"(?:- |>> )?(?:\[([^\]]{1,40})\]:|((?:[A-Z][\w.'’-]*,?)(?: [A-Z\d(][\w.'’)-]*){0,3}):) "
)
_NEW_TURN = re.compile(r"- |>> ?")


def read(file: SourceFile) -> list[Source]:
    _, *cues = _TIMES.split(file.read_text())
    if not cues:
        raise Unreadable("it has no timed cues. If it is a plain transcript, rename it to end in .txt.")
    turns: list[tuple[str, list[str]]] = []
    shown: list[str] = []
    for number, cue in enumerate(cues, start=1):
        # After a cue's words come a blank line, any notes, and the next cue's id.
        parts = re.split(r"\n[ \t]*\n", cue)
        spoken = parts[:-1] if len(parts) > 1 and number < len(cues) else parts
        said = "\n".join(part for part in spoken if not re.match(r"\s*(?:NOTE|STYLE|REGION)\s", part))
        if len(parts) == 1 and number < len(cues):
            said = re.sub(r"(?m)^\d+\n\Z", "", said)
        lines = _VOICE.sub(lambda voice: f"\n[{voice[1]}]: ", said).splitlines()
        lines = [line for each in lines if (line := squeezed(html.unescape(_TAG.sub("", each))))]
        # Rolling captions repeat the last line of the cue before.
        for line in lines[1:] if len(lines) > 1 and lines[:1] == shown[-1:] else lines:
            _add(turns, line + " ")
        shown = lines
    text = "\n\n".join(f"{name}: " * bool(name) + squeezed(" ".join(words)) for name, words in turns)
    return [Source(file.name, text, title=file.title)]


def _add(turns: list[tuple[str, list[str]]], line: str) -> None:
    if speaker := _SPEAKER.match(line):
        name, line = speaker[1] or speaker[2], line[speaker.end() :]
        if not turns or turns[-1][0] != name:
            # "Please do not" / "Mm." / "take ibuprofen" is one sentence.
            resumes = len(turns) > 1 and turns[-2][0] == name and line[:1].islower()
            is_open = resumes and not turns[-2][1][-1].rstrip().endswith((".", "?", "!"))
            if is_open and sum(len(words.split()) for words in turns[-1][1]) <= 3:
                turns[-2][1].append(line)
                return
            turns.append((name, []))
    elif (mark := _NEW_TURN.match(line)) or not turns:
        line = line[mark.end() :] if mark else line
        turns.append(("", []))
    turns[-1][1].append(line)
