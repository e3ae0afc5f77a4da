"""What a run would cost, found without loading a model or writing a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from asktwice.assessor import Assessor
from asktwice.core.assessment import Assessment
from asktwice.runs.admission import continues, earlier_run
from asktwice.runs.folder import Run
from asktwice.runs.inputs import Source, checked_input
from asktwice.runs.panel_input import with_panel
from asktwice.runs.recording import resumed, without_text


@dataclass
class Estimate:
    """Of the work that is left, less what the cache would answer."""

    total: int = 0
    left: int = 0
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_calls: int = 0
    """Further calls, which an earlier run with these settings has left in the cache."""


def estimate(
    source: Source,
    out: str | Path | None = None,
    assessor: Assessor | None = None,
    *,
    no_text: bool = False,
    model_name: str | None = None,
    panel: Sequence[str | Path] = (),
) -> Estimate:
    """Estimate the calls and tokens that `run` would need with the same arguments. Loads no model.

    Args:
        source: A file, a dataset's name, a `Dataset`, or `Question` objects.
        out: The run folder, if there is one. Work that it holds already is not counted.
        assessor: The models and methods to use. By default, `Assessor()`.
        no_text: Whether the run would store no text, and so use no cache.
        model_name: The model whose replies these are.
        panel: Other runs, or files of replies, whose answers join each row's by id.
    """
    questions = with_panel(checked_input(source), model_name, panel)
    assessor = assessor or Assessor()
    stored = None
    if out is not None and (earlier := earlier_run(folder := Path(out).expanduser())):
        now = questions.describe(no_text).model_copy(update={"setup": assessor.setup})
        stored = Run(folder, earlier) if continues(folder, earlier, now) else None
    info = stored.info if stored else None
    assessor = without_text(resumed(assessor, info), info) if no_text else resumed(assessor, info)

    finished: set[str | None] = set()
    begun: dict[str | None, Assessment] = {}
    for result in stored.assessments() if stored else ():
        if assessor.is_finished(result):
            finished.add(result.id)
        elif not no_text:
            begun[result.id] = result

    work = Estimate()
    for question in questions.rows:
        work.total += 1
        if question.id not in finished:
            cost = whole = assessor.estimate(question, previous=begun.get(question.id))
            if whole.calls and assessor.settings.cache:
                cost = assessor.estimate(question, previous=begun.get(question.id), cache=True)
            work.cached_calls += whole.calls - cost.calls
            work.left += 1
            work.calls += cost.calls
            work.prompt_tokens += cost.prompt_tokens
            work.completion_tokens += cost.completion_tokens
    return work
