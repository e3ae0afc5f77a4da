"""The review queue. An expert sees each reply whole, whatever `--on-review` is."""

from collections.abc import Iterable
from typing import Annotated, Self

from fastapi import APIRouter, Path, Query
from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StringConstraints,
    model_validator,
)

from asktwice.reviews.review import Change, ClaimMark, Mark, Review
from asktwice.reviews.store import LARGEST_NUMBER, Counts, OtherAnswer, ReviewStore
from asktwice.service.client import Refusal
from asktwice.view import assessment_view

Number = Annotated[int, Path(ge=1, le=LARGEST_NUMBER)]
Limit = Annotated[int, Query(ge=1, le=100)]
View = Annotated[bool, Query(description="Whether to add each answer's `view`, as HTML.")]
Reviewer = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class NewMark(BaseModel):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"correct": False, "note": "The dose is 30 mg."}]}
    )

    correct: StrictBool | None = Field(description="With a `reviewer`, null keeps a note with no verdict.")
    note: str = Field(default="", max_length=10_000)
    reviewer: Reviewer | None = None
    claims: list[ClaimMark] | None = Field(
        default=None, description="Claims that are not listed count as right, so [] says that none is wrong."
    )
    settles: int = Field(
        default=0, ge=0, description="To overrule the first so many of the answer's `marks`."
    )
    asked_at: AwareDatetime | None = Field(
        default=None, description="The answer's own. The mark is refused if the number is now another's."
    )
    client: str | None = Field(default=None, max_length=100)
    sequence: int = Field(
        default=0, ge=0, description="A mark is ignored once its `client` sent a later one."
    )

    @model_validator(mode="after")
    def _has_a_verdict_or_a_reviewer(self) -> Self:
        if self.correct is None and self.reviewer is None:
            raise ValueError('"correct" must be true or false in a mark that names no "reviewer"')
        return self


class ChangedMark(Change):
    reviewer: Reviewer
    asked_at: AwareDatetime | None = None


class Taking(BaseModel):
    model_config = ConfigDict(extra="forbid")

    reviewer: Reviewer
    audited_only: bool = False
    limit: int = Field(default=5, ge=0, le=100, description="0 gives back all that the reviewer holds.")


class Shown(Review):
    view: str | None = Field(default=None, exclude_if=lambda view: view is None)


class Queue(Counts):
    reviews: list[Shown]
    has_more: bool


class MarkedList(BaseModel):
    reviews: list[Shown]
    next: int | None


def review_routes(store: ReviewStore | None) -> APIRouter:
    router = APIRouter(tags=["Review"])

    def opened() -> ReviewStore:
        if store is None:
            raise Refusal(404, "no_store", "This service keeps nothing. Serve with --store DIR for a queue.")
        return store

    def save(number: int, mark: Mark | Change, asked_at: AwareDatetime | None) -> Review:
        try:
            review = opened().add_mark(number, mark, asked_at)
        except OtherAnswer as error:
            raise Refusal(409, "other_answer", f"{error} Load the queue again.") from None
        if review is None:
            raise Refusal(404, "no_such_review", f"The review queue has no number {number}.")
        return review

    @router.get("/v1/reviews")
    def list_reviews(
        marked: bool = False,
        unfinished: Annotated[bool, Query(description="Marked audits with claims still to mark.")] = False,
        audited_only: bool = False,
        after: Annotated[int, Query(ge=0, le=LARGEST_NUMBER, description="The last number seen.")] = 0,
        limit: Limit = 20,
        view: View = False,
    ) -> Queue:
        """Answers sent to review or drawn for audit, oldest first."""
        found = opened().queue(
            marked=marked, unfinished=unfinished, audited_only=audited_only, after=after, limit=limit + 1
        )
        return Queue(
            reviews=_shown(found[:limit], view), has_more=len(found) > limit, **dict(count_reviews())
        )

    @router.get("/v1/reviews/counts")
    def count_reviews() -> Counts:
        """Numbers alone, with no text of any question or answer."""
        return opened().counts()

    @router.post("/v1/reviews/take")
    def take_reviews(taking: Taking, view: View = False) -> list[Shown]:
        """The oldest waiting answers that no other reviewer holds. They replace those that this one held.

        A hold ends 15 minutes after the reviewer's last mark. It stops nobody from marking the answer.
        """
        found = opened().take(taking.reviewer, audited_only=taking.audited_only, limit=taking.limit)
        return _shown(found, view)

    @router.get("/v1/reviews/marked")
    def search_marked(
        search: Annotated[str, Query(max_length=200, description="Words that must all be found.")] = "",
        disputed_only: bool = False,
        before: Annotated[int | None, Query(ge=1, le=LARGEST_NUMBER, description="A page's `next`.")] = None,
        limit: Limit = 20,
        view: View = False,
    ) -> MarkedList:
        """Marked answers, the last marked first. A search reads questions, replies, notes and reviewers.

        "No. 5" finds that answer, marked or not.
        """
        found, following = opened().search(
            search, disputed_only=disputed_only, before=before or LARGEST_NUMBER, limit=limit
        )
        return MarkedList(reviews=_shown(found, view), next=following)

    @router.put("/v1/reviews/{number}/mark")
    def mark_review(number: Number, mark: NewMark) -> Review:
        """Mark a reply, or replace this reviewer's mark. The mark is on disk when this returns."""
        return save(number, Mark(**mark.model_dump(exclude={"asked_at"})), mark.asked_at)

    @router.post("/v1/reviews/{number}/mark")
    def change_mark(number: Number, change: ChangedMark) -> Review:
        """Change only the given parts of this reviewer's mark."""
        return save(number, change, change.asked_at)

    @router.delete("/v1/reviews/{number}/mark")
    def withdraw_mark(
        number: Number, reviewer: Reviewer | None = None, asked_at: AwareDatetime | None = None
    ) -> Review:
        """Withdraw this reviewer's mark, but for its note. It stays in the answer's history."""
        return save(number, Change(withdraw=True, reviewer=reviewer), asked_at)

    return router


def _shown(reviews: Iterable[Review], with_view: bool) -> list[Shown]:
    return [Shown(**dict(review), view=_view(review) if with_view else None) for review in reviews]


def _view(review: Review) -> str:
    # A client's own spans must not pass for a colleague's marks.
    assessment = review.assessment.model_copy(update={"spans": None})
    return assessment_view(assessment, *review.given, for_expert=True)
