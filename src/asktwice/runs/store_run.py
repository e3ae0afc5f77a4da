"""The service's review store, read as a run, so that experts' marks feed `report` and `calibrate`."""

from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from asktwice.core.assessment import Assessment
from asktwice.core.chat import Message
from asktwice.core.claim import Span
from asktwice.core.question import Question
from asktwice.reviews import stored_info
from asktwice.reviews.review import Review, has_something_to_mark
from asktwice.reviews.store import Header, read_header, read_reviews, reading
from asktwice.runs.folder import INFO, RESULTS, Run, asked_in, read_info

_BEHIND_A_GAP = "Marked audits that do not count yet, as No. {}, an earlier one, {}: {:,}."
_SCORED_BEFORE = (
    "Marked audits whose scores have changed since, and which count again after asktwice run STORE --out NEW"
)


class StoreRun(Run):
    """An assessment's id is its number in the store, since clients' own ids may repeat."""

    def assessments(self) -> Iterator[Assessment]:
        return map(labelled, self.reviews())

    def calibration_rows(self) -> Iterator[Assessment]:
        """The assessments that are a fair sample of the traffic."""
        return map(labelled, self.audits())

    def audits(self, claims: bool = False, *, however_scored: bool = False) -> Iterator[Review]:
        """Audited rows, in order, up to the first that has no label.

        Marks on flagged answers, or on those that an expert chose to do first, are no fair sample. With
        `claims`, a right answer also needs agreed marks on its claims. Rows from before the scores last
        changed are left out, unless `however_scored`.
        """
        first = 1 if however_scored else self.header().scored_since
        return self._audits(first, self._counts_chats(first, claims), claims)

    def _audits(self, first: int, with_history: bool, claims: bool) -> Iterator[Review]:
        audited = (review for review in self.reviews(audited_only=True) if review.number >= first)
        rows = (review for review in audited if with_history or not review.history)
        return takewhile(lambda review: _why_unlabelled(review, claims) is None, rows)

    def _counts_chats(self, first: int, claims: bool) -> bool:
        """Whether chats with a system prompt or history count. Not if more labels count without them."""
        with_them, without = (
            sum(review.mark is not None for review in self._audits(first, choice, claims))
            for choice in (True, False)
        )
        return with_them >= without

    def unused_marks(self, claims: bool = False) -> list[str]:
        """What `audits` leaves out, and why."""
        first = self.header().scored_since
        with_history = self._counts_chats(first, claims)
        unused, behind = Counter[str](), 0
        gap: tuple[int, str] | tuple[()] = ()  # The first audit with no label, and why it has none.
        with reading(self.path) as database:
            for review in read_reviews(database, "WHERE audited OR mark IS NOT NULL ORDER BY number"):
                is_marked = review.mark is not None
                if not review.audited:
                    unused["Marked answers left out for not being drawn for audit"] += 1
                elif review.number < first:
                    unused[_SCORED_BEFORE] += is_marked
                elif review.history and not with_history:
                    unused["Marked audits left out for having a system prompt or history"] += is_marked
                elif gap:
                    behind += is_marked
                elif cause := _why_unlabelled(review, claims):
                    gap = review.number, cause
        found = [f"{what}: {count:,}." for what, count in unused.items() if count]
        if behind:
            return [_BEHIND_A_GAP.format(*gap, behind), *found]
        return ["The next audit, No. {}, {}.".format(*gap), *found] if gap else found

    def reviews(self, audited_only: bool = False) -> Iterator[Review]:
        """Every stored row, or every audited one, with its times, context, history and marks."""
        with reading(self.path) as database:
            yield from read_reviews(database, "WHERE audited >= ? ORDER BY number", audited_only)

    def to_score_again(self) -> Iterator[tuple[Question, Assessment]]:
        """The audits that count, each as it was asked and as it was answered and marked."""
        for review in self.audits(however_scored=True):
            if has_something_to_mark(row := first_reply(labelled(review))):
                yield _as_asked(review, row), row

    def disputed_answers(self) -> int:
        """How many answers have marks and yet no label."""
        with reading(self.path) as database:
            marked = read_reviews(database, "WHERE mark IS NOT NULL")
            return sum(review.label is None for review in marked)

    def header(self) -> Header:
        with reading(self.path) as database:
            return read_header(database)


def labelled(review: Review) -> Assessment:
    """With the reviewers' labels in place of any that the client sent."""
    spans = review.spans
    if spans is None and review.label:
        # A right answer with no spans would count as one with no wrong claim.
        wrong = (each for mark in review.current_marks for each in mark.claims or () if not each.correct)
        spans = [Span(start=claim.start, end=claim.end) for claim in wrong] or None
    labels = {"correct": review.label, "spans": spans, "gold": None, "graded_by": None}
    return review.assessment.model_copy(update={"id": str(review.number), **labels})


def first_reply(row: Assessment) -> Assessment:
    """A policy decides on first replies. Nobody judged one that a revision replaced, so it may be wrong."""
    if not row.revised:
        return row
    return (row.original or row).model_copy(update={"id": row.id, "correct": False, "spans": None})


def _as_asked(review: Review, row: Assessment) -> Question:
    turns = [*review.history, Message("user", row.question or "")]
    # Passages that stood in the chat are found there again.
    passages = [
        each for each in review.sources if not any(each.text in turn.content for turn in turns if each.text)
    ]
    is_chat = bool(review.history) or len(passages) < len(review.sources)
    return Question(
        **asked_in(row),
        context=passages if review.sources and (passages or not is_chat) else None,
        messages=[turn._asdict() for turn in turns] if is_chat else None,
        scores={name: row.scores.get(name) for name in row.outside_scores} or None,
    )


def _why_unlabelled(review: Review, claims: bool) -> str | None:
    if not has_something_to_mark(review.assessment):
        return None
    if review.mark is None:
        return "has no mark"
    if review.label is None or (claims and review.disputed):
        return "has marks that disagree"
    if claims and review.label and review.assessment.claims and review.spans is None:
        return "has no marks on its claims"
    return None


def store_at(source: object) -> StoreRun | None:
    if isinstance(source, str | Path) and (info := stored_info(source)):
        return StoreRun(Path(source).expanduser(), info)
    return None


def open_run(path: str | Path) -> Run:
    """Open the run folder, or the service's review store, at `path`."""
    folder = Path(path).expanduser()
    if folder.name in (RESULTS, INFO) and folder.is_file():
        folder = folder.parent
    store = None if (folder / INFO).exists() else store_at(folder)
    return store or Run(folder, read_info(folder))
