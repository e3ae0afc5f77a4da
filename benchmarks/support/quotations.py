"""Prints some doubted claims with their quotations, to be read, and tries the search on one long source.

python -m benchmarks.support.quotations
"""

from asktwice.checkers.comparison import compare
from asktwice.checkers.index import SourceIndex
from asktwice.claims import cut_claims
from asktwice.core import defaults
from asktwice.core.source import Source
from asktwice.sources.chats import sources_of
from benchmarks.support.measure import is_doubted
from benchmarks.support.sets import altered_sentences, chance
from benchmarks.support.signals import stored_signals

# The claims before these were read while the search was written.
READ = {"grounding": (0, 12), "altered": (35, 58), "ragtruth": (15, 30)}


def print_doubted():
    for name, (start, end) in READ.items():
        asked = [each for each in stored_signals(name, split="test") if each.is_complete]
        doubted = [each for each in asked if is_doubted(each, defaults.CHECKER)]
        for each in sorted(doubted, key=lambda each: chance(each.claims[0][0].claim))[start:end]:
            index, (found, _) = SourceIndex(sources_of(each.case.row, (), ())), each.claims[0]
            print(found.claim, *(index.statements[place].own for place in found.quoted), sep="\n    > ")


def search_long_source():
    """All the passages as one source, against each sentence's own passage alone."""
    cases = altered_sentences()
    text = "\n\n".join(dict.fromkeys(case.row.context for case in cases))
    whole, tested = SourceIndex([Source("all", text)]), [case for case in cases if case.split == "test"]
    shown = new_conflicts = 0
    for case in tested:
        own, cuts = SourceIndex([Source("own", case.row.context)]), cut_claims(case.row.reply)
        short, long = (compare(index, cuts, 0, "") for index in (own, whole))
        excerpt = whole.excerpt(whole.around(long.nearest, 1200))
        shown += bool(short.quoted) and own.statements[short.quoted[0]].own in excerpt
        new_conflicts += bool(long.conflict and not short.conflict and not case.wrong)
    print(f"In {len(text):,} characters, {shown} of {len(tested)} excerpts hold the sentence to quote.")
    print(f"The other passages raise a conflict with {new_conflicts} faithful sentences.")


if __name__ == "__main__":
    print_doubted()
    search_long_source()
