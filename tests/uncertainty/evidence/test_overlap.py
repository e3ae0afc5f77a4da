import asyncio
from itertools import product

import pytest

from asktwice import Assessor
from asktwice.core.loop import run_blocking
from asktwice.testing import ScriptedModel
from tests.support.script import QUESTION, kind_of


class Rounds(ScriptedModel):
    """Holds every call until nothing else can go on, then answers them all, as a slow server would."""

    def __init__(self, respond):
        super().__init__(respond)
        self.held = []

    async def complete(self, request):
        self.held.append(released := asyncio.Event())
        await released.wait()
        return await super().complete(request)

    async def answer_in_rounds(self, work):
        task, rounds = asyncio.create_task(work), 0
        while not task.done():
            for _ in range(200):
                await asyncio.sleep(0)
            rounds += bool(self.held)
            while self.held:
                self.held.pop().set()
        return task.result(), rounds


@pytest.mark.parametrize("steps", [1, 7, 40])
def test_two_phase_takes_four_rounds_of_calls_however_many_steps_it_has(steps):
    marks = ["".join(letters) for letters in product("bcdfghk", repeat=2)][:steps]

    def respond(request):
        mark = request.messages[-1].content.rpartition("enzyme ")[2][:2]
        return {
            "answer": "Answer: A\n"
            + "\n".join(f"- Aspirin inhibits enzyme {m} in platelets." for m in marks),
            "plan": f"Question: Where does enzyme {mark} work?",
            "blind": f"It works in platelets, as {mark} does.",
            "informed": f"It acts in platelets, as {mark} does.",
            "entail": "Yes",
            "conclusion": "Answer: A",
        }[kind_of(request)]

    model = Rounds(respond)
    with Assessor(model, nli=model, threshold=0) as assessor:
        assessor.start()
        # On the assessor's own loop, where turns can be counted.
        result, rounds = run_blocking(model.answer_in_rounds(assessor.assess_async(QUESTION)))
    assert (len(result.steps), len(model.requests), rounds) == (steps, 2 + 5 * steps, 4)
