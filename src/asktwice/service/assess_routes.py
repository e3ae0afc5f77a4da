"""`/v1/assess` and `/v1/sources`: a row in and its assessment out, and the text of a file for that row."""

import asyncio
import base64
import binascii
from bisect import insort
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from asktwice.claims import cut_claims
from asktwice.core.assessment import Assessment
from asktwice.core.claim import Claim
from asktwice.core.errors import InputError
from asktwice.core.question import Question
from asktwice.reviews.review import Given
from asktwice.service.assessor_queue import AssessorQueue
from asktwice.service.client import EVENT_STREAM, error_event, event, while_connected
from asktwice.sources.files import read_bytes
from asktwice.view import assessment_view

_EXAMPLE = {"question": "Which drug reverses an opioid overdose?", "options": ["Flumazenil", "Naloxone"]}
MOST_CHARACTERS = 500_000


def _input_row(row: Any) -> Any:
    if not isinstance(row, dict):
        raise ValueError('send one object, such as {"question": "..."}')
    # `preview --json` adds what it read from the reply. That is read again, and must never pass for gold.
    if row.get("answer") is not None and "gold" not in row:
        raise ValueError('"answer" is ambiguous: send the right answer as "gold", and a model\'s as "reply"')
    return {field: value for field, value in row.items() if field not in ("answer", "claims")}


Row = Annotated[Question, BeforeValidator(_input_row), Body(examples=[_EXAMPLE])]


class Upload(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(max_length=255, examples=["note.txt"])
    content: str = Field(description="The file's bytes, in base64.", examples=["QXNwaXJpbiA4MSBtZy4="])


class UploadedText(BaseModel):
    passages: list[dict[str, Any]] = Field(
        description="To send as `context`, whole: a passage's `unread` is what bars an accept."
    )
    warnings: list[str] = Field(description="What could not be read.")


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

    @router.post("/v1/sources")
    def read_source(upload: Upload) -> UploadedText:
        """The text of any file that `asktwice read` takes. Nothing is kept."""
        try:
            sources = read_bytes(base64.b64decode(upload.content.encode(), validate=True), upload.name)
        except binascii.Error:
            raise InputError(f"{upload.name}: its content is not base64.") from None
        if (size := sum(len(source.text) for source in sources)) > MOST_CHARACTERS:
            limit = f"it has {size:,} characters, and the limit is {MOST_CHARACTERS:,}"
            raise InputError(f"{upload.name}: {limit}. Use a part of it.")
        passages = [source.as_object() for source in sources]
        return UploadedText(
            passages=[{key: value for key, value in each.items() if value is not None} for each in passages],
            warnings=list(dict.fromkeys(part for source in sources for part in source.unread)),
        )

    return router


async def _refuse_too_many_claims(question: Question) -> None:
    if question.reply:
        await asyncio.to_thread(cut_claims, question.reply)


async def _events(
    queue: AssessorQueue, question: Question, with_view: bool, omissions: bool
) -> AsyncIterator[bytes]:
    loop = asyncio.get_running_loop()
    news: asyncio.Queue[str | Claim | None] = asyncio.Queue()

    def tell(item: str | Claim | None) -> None:
        # The assessor calls from its own thread.
        loop.call_soon_threadsafe(news.put_nowait, item)

    working = asyncio.create_task(queue.assess(question, tell=tell, omissions=omissions))
    working.add_done_callback(lambda _: tell(None))
    try:
        places = queue.assessor.settings.passages_in
        given = unsent = await asyncio.to_thread(Given.of, question, (), places) if with_view else Given()
        draft = Assessment(
            question=question.text, options=question.options, reply=question.reply, supplied_reply=True
        )
        while (item := await news.get()) is not None:
            if isinstance(item, str):
                yield event({"progress": item})
                continue
            insort(draft.claims, item, key=lambda claim: claim.start)
            count = len(draft.claims)
            fields = {"progress": f"{count} claim{'s' * (count > 1)} checked", "claim": item.model_dump()}
            # Claims come in bursts, and only the last of a burst is drawn.
            if with_view and news.empty():
                fields["view"] = await asyncio.to_thread(assessment_view, draft, *unsent, unfinished=True)
                # The sources may be long, so only the first draft holds them.
                unsent = given._replace(sources=())
            yield event(fields)
        shown, reply, number = working.result()
        last: dict[str, object] = {"assessment": shown.model_dump(mode="json"), "number": number}
        if with_view:
            is_withheld = reply is not None and shown.reply is None
            last["view"] = await asyncio.to_thread(assessment_view, shown, *given, withheld=is_withheld)
        yield event(last)
    except Exception as error:
        yield error_event(error)
    finally:
        working.cancel()
