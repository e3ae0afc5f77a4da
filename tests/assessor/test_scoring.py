import asyncio
import gc

import pytest

from asktwice import Assessor
from asktwice.assessor.scoring import scores_of
from asktwice.testing import ScriptedNli
from asktwice.uncertainty.evidence import Evidence
from asktwice.uncertainty.methods.registry import describe
from tests.support.script import QUESTION, scripted_model


async def test_scoring_stopped_at_any_moment_prints_no_warning(recwarn):
    tools = Assessor(scripted_model(), nli=ScriptedNli()).tools
    for turns in range(15):
        evidence = Evidence(QUESTION, tools)
        scoring = asyncio.create_task(scores_of(evidence, [describe("two-phase"), describe("conclusion")]))
        for _ in range(turns):
            await asyncio.sleep(0)
        scoring.cancel()
        with pytest.raises(asyncio.CancelledError):
            await scoring
        evidence.close()
    gc.collect()
    assert [str(warning.message) for warning in recwarn if warning.category is RuntimeWarning] == []
