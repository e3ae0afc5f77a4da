"""How many recorded replies are read, how quickly, and how time grows on replies built to be slow."""

import argparse
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from time import process_time

from asktwice import text
from asktwice.core.question import Question
from asktwice.prose.judgements import read_confidence, read_verdict
from asktwice.prose.non_answers import is_non_answer
from asktwice.prose.statements import gives_away, is_verdict, restates
from asktwice.uncertainty.similarity import rouge_l

QUESTION = Question(text="Which drug?", options=["Aspirin", "Aspirin and heparin", "B", "no"])
READERS: dict[str, Callable[[str], object]] = {
    "read_answer": lambda reply: text.read_answer(reply, QUESTION),
    "explanation_of": lambda reply: text.explanation_of(reply, QUESTION),
    "echoed option": lambda reply: text.explanation_of(
        f"B. {reply}", Question(text="Which?", options=["x", reply])
    ),
    "rouge_l": lambda reply: rouge_l(f"a {reply} b", f"b {reply} a"),
    "cut_steps": text.cut_steps,
    "is_non_answer": is_non_answer,
    "read_verdict": lambda reply: read_verdict(reply, "true", "false"),
    "read_confidence": read_confidence,
    "factual_conflict": lambda reply: text.factual_conflict(reply, f"not 7 mg {reply}"),
    "is_verdict": lambda reply: is_verdict(reply, QUESTION, "A"),
    "restates": lambda reply: restates(reply, reply),
    "gives_away": lambda reply: gives_away(reply, reply),
}
# Each is repeated to the full size: unclosed openers, near misses and runs that a pattern could re-scan.
HOSTILE = [
    *" \n*_(a1.#",
    "A. ",
    "A, ",
    "\nA) x",
    "1. ",
    "1,",
    "1 mg/",
    "answer ",
    "answer to ",
    "answer is B ",
    "answer:\nA. x\n",
    "is the answer ",
    "is aspirin and ",
    "<think>",
    "<answer>",
    "\\boxed{",
    '{"answer":',
    "Step 1: ",
    "e.g. A",
    "one hundred ",
    "not true ",
    "i do ",
    "\nQuestion: x?\nA. y\nB. z\n",
    "答案是B、",
    "la respuesta es ",
]


def recorded(path: Path) -> Iterator[tuple[str, Question]]:
    for line in path.read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        question = Question(text=row["question"], options=row["options"], gold=row["gold"])
        for reply in [one["answer_text"] for one in row["replies"]] if "replies" in row else [row["reply"]]:
            yield reply or "", question


def seconds(read: Callable[[str], object], unit: str, size: int) -> float:
    reply = f"x {unit * (size // len(unit))} x"
    start = process_time()
    read(reply)
    return process_time() - start


def print_recorded(shared: Path) -> None:
    print("| replies | n | mean characters | read | right | µs each |\n|---|---|---|---|---|---|")
    for path in sorted((shared / "data/recorded").glob("*/*.jsonl")):
        rows = list(recorded(path))
        start = process_time()
        answers = [text.read_answer(reply, question) for reply, question in rows]
        each = (process_time() - start) / len(rows) * 1e6
        length = sum(len(reply) for reply, _ in rows) / len(rows)
        read = 1 - answers.count(None) / len(rows)
        right = sum(answer == row[1].gold for answer, row in zip(answers, rows, strict=True)) / len(rows)
        name = f"{path.parent.name}/{path.stem}"
        print(f"| {name} | {len(rows)} | {length:.0f} | {read:.1%} | {right:.1%} | {each:.0f} |")


def print_hostile(size: int) -> None:
    print(
        f"\n| function | slowest input | s at {size // 10:,} | s at {size:,} characters |\n|---|---|---|---|"
    )
    for name, read in READERS.items():
        # Growth that is worse than linear already stands out at a tenth of the size.
        small, unit = max((seconds(read, unit, size // 10), unit) for unit in HOSTILE)
        print(f"| {name} | `{unit!r}` | {small:.2f} | {seconds(read, unit, size):.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--size", type=int, default=200_000, help="characters in a hostile reply")
    arguments = parser.parse_args()
    print_recorded(arguments.shared)
    print_hostile(arguments.size)
