"""How the medical rule's time grows with its input, on ordinary text and on repeated fragments.

python benchmarks/rule_speed.py [--characters 25000]
"""

import argparse
import time

from asktwice.rules import SourceFacts, claim_conflict, omitted

CLAIM = "Take aspirin 810 mg twice a day, and do not stop warfarin."
FRAGMENTS = (
    "Take aspirin 81 mg by mouth daily. Warfarin was stopped, and she is allergic to penicillin. ",
    *("1", "1 ", "1,", "1/", "5 mg ", "5 mg, ", "a", " ", "(", "not ", "one ", "left right ", "note: "),
    *("avoid aspirin, ", "aspirin 5 mg or ", "if ", "call ", "½", "allergic to latex, "),
)
JOBS = {
    "two texts": lambda text: claim_conflict(text, text + CLAIM),
    "one long statement": lambda text: SourceFacts([text]).conflict(CLAIM),
    "many statements": lambda text: SourceFacts(pieces(text)).conflict(CLAIM),
    "omissions": lambda text: omitted([text, *pieces(text)], pieces(text)),
}


def pieces(text):
    return [text[start : start + 93] for start in range(0, len(text), 93)]


def seconds(job, fragment, characters):
    start = time.process_time()
    job(fragment * (characters // len(fragment)))
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--characters", type=int, default=25_000)
    size = parser.parse_args().characters
    print(f"Seconds for {size:,} characters, then for four times as many")
    for name, job in JOBS.items():
        times = {text: [seconds(job, text, size * factor) for factor in (1, 4)] for text in FRAGMENTS}
        slowest = max(times, key=lambda text: times[text][1])
        for label, text in (("ordinary", FRAGMENTS[0]), (f"slowest, {slowest[:20]!r}", slowest)):
            print(f"{name:20} {label:34} {times[text][0]:.2f} {times[text][1]:.2f}")


if __name__ == "__main__":
    main()
