"""`/v1/assess`: an input row in, its assessment out."""

import asyncio
from bisect import insort
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BeforeValidator

from asktwice.claims import cut_claims
from asktwice.core.assessment import Assessment
from asktwice.core.claim import Claim
from asktwice.core.question import Question
from asktwice.reviews.review import Given
from asktwice.service.assessor_queue import AssessorQueue, Served
from asktwice.service.client import EVENT_STREAM, event, while_connected
from asktwice.service.errors import as_refusal
from asktwice.view import assessment_view

_EXAMPLE = {"question": "Which drug reverses an opioid overdose?", "options": ["Flumazenil", "Naloxone"]}


def _input_row(row: Any) -> Any:
    if not isinstance(row, dict):
        raise ValueError('send one object, such as {"question": "..."}')
    # `preview --json` adds what it read from the reply. That is read again, and must never pass for gold.
    if row.get("answer") is not None and "gold" not in row:
        raise ValueError('"answer" is ambiguous: send the right answer as "gold", and a model\'s as "reply"')
    return {field: value for field, value in row.items() if field not in ("answer", "claims")}


Row = Annotated[Question, BeforeValidator(_input_row), Body(examples=[_EXAMPLE])]


def assess_routes(queue: AssessorQueue) -> APIRouter:
    router = APIRouter(tags=["Assess"])

    @router.post("/v1/assess")
    async def assess(row: Row, request: Request, response: Response, omissions: bool = False) -> Assessment:
        """Answer a question and check the answer, or check the row's own `reply`."""
        await _refuse_too_many_claims(row)
        served = await while_connected(request, queue.assess(row, omissions=omissions))
        response.headers.update(served.headers)
        return served.assessment

    @router.post("/v1/assess/events", response_class=StreamingResponse)
    async def assess_with_progress(
        row: Row, view: bool = False, omissions: bool = False
    ) -> StreamingResponse:
        """The same, as server-sent events: any number of `progress`, then one `assessment` or `error`.

        A `progress` event may hold a `claim` that has just been checked. With `view`, the last event holds
        the assessment as HTML, and others a draft of it. `omissions` also checks what the reply leaves out.
        """
        queue.refuse_if_full()
        await _refuse_too_many_claims(row)
        return StreamingResponse(_events(queue, row, view, omissions), media_type=EVENT_STREAM)

    return router


async def _refuse_too_many_claims(question: Question) -> None:
    if question.reply:
        await asyncio.to_thread(cut_claims, question.reply)


async def _events(
    queue: AssessorQueue, question: Question, with_view: bool, omissions: bool
) -> AsyncIterator[str]:
    loop = asyncio.get_running_loop()
    news: asyncio.Queue[str | Claim | None] = asyncio.Queue()

    def tell(item: str | Claim | None) -> None:
        # The assessor calls from its own thread.
        loop.call_soon_threadsafe(news.put_nowait, item)

    working = asyncio.create_task(
        queue.assess(question, on_progress=tell, on_claim=tell, omissions=omissions)
    )
    working.add_done_callback(lambda _: tell(None))
    try:
        places = queue.assessor.settings.passages_in
        given = await asyncio.to_thread(Given.of, question, (), places) if with_view else None
        draft = _Draft(question, given)
        while (item := await news.get()) is not None:
            if isinstance(item, str):
                yield event({"progress": item})
            else:
                # Claims come in bursts, and only the last of a burst is drawn.
                yield event(await asyncio.to_thread(draft.event_for, item, news.empty()))
        served = working.result()
        view = {"view": await asyncio.to_thread(_view, served, given)} if given else {}
        yield event(
            {"assessment": served.assessment.model_dump(mode="json"), "number": served.number, **view}
        )
    except Exception as error:
        yield event(as_refusal(error).body.model_dump())
    finally:
        working.cancel()


class _Draft:
    """The claims that have been checked so far. With no `given`, it is not drawn."""

    def __init__(self, question: Question, given: Given | None) -> None:
        self._given = given
        asked = {"question": question.text, "options": question.options, "reply": question.reply}
        self._found = Assessment(**asked, supplied_reply=True)

    def event_for(self, claim: Claim, draw: bool) -> dict[str, Any]:
        claims = self._found.claims
        insort(claims, claim, key=lambda each: each.start)
        progress = f"{len(claims)} claim{'s' * (len(claims) > 1)} checked"
        fields = {"progress": progress, "claim": claim.model_dump(mode="json")}
        if not (draw and self._given):
            return fields
        view = assessment_view(self._found, *self._given, unfinished=True)
        # The sources may be long, so only the first view holds them.
        self._given = self._given._replace(sources=())
        return fields | {"view": view}


def _view(served: Served, given: Given) -> str:
    withheld = served.replied and served.assessment.reply is None
    return assessment_view(served.assessment, *given, withheld=withheld)
