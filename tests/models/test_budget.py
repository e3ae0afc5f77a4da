from asktwice.models.budget import Budget, MeteredModel
from asktwice.prose.wrapping import shown_text
from asktwice.testing import ScriptedModel
from tests.support.calls import request


async def test_thinking_that_a_users_model_never_opened_is_not_taken_for_its_reply():
    model = MeteredModel(ScriptedModel(lambda _: "Or 40 g?</think>Take 4 g."), Budget())
    [completion] = await model.complete(request())
    assert shown_text(completion.text) == "Take 4 g."
