"""Whether a run may go on in a folder, and what it keeps of the run that is there."""

import logging
import shlex
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout

from asktwice.assessor import Assessor
from asktwice.assessor.deciding import BUILT_IN, WHERE_IT_APPLIES
from asktwice.core.assessment import Assessment, Cost, Usage
from asktwice.core.errors import InputError
from asktwice.core.question import Question
from asktwice.core.setup import RunInfo, Setup
from asktwice.core.storage import private_folder
from asktwice.runs.folder import INFO, Label, Run, label_key, read_info, read_labels
from asktwice.runs.store_run import StoreRun
from asktwice.uncertainty.methods.registry import depended_on

LOCK = ".lock"
_WRITING = ("reply", "samples")
_BEHIND_A_REPLY = {
    *("model", "max_tokens", "samples", "temperature", "seed", "reasoning_effort", "extra_body"),
    *("system", "answer", "answer-open", "answer-several", "answer-yes-no"),
}
_OF_A_REPLY = (
    *("id", "question", "kind", "options", "subject", "group", "model", "gold"),
    *("reply", "reply_logprobs", "supplied_reply", "cut_off", "samples", "option_probabilities"),
)


def earlier_run(folder: Path) -> RunInfo | None:
    """What the folder holds. None if it is absent or empty, hidden files aside."""
    if (folder / INFO).exists():
        return read_info(folder)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --out the name of a new folder.")
    if other := next(folder.glob("[!.]*"), None):
        raise InputError(
            f"{folder} is not a run folder, and holds other files, such as {other.name}. "
            "Give --out a new or empty folder."
        )
    return None


@contextmanager
def going_on(
    folder: Path | None, now: RunInfo, given: Assessor, start: "Start | None"
) -> Iterator[tuple[RunInfo | None, Assessor]]:
    """The run to resume, if any, and the assessor with its methods or those of `start`. Loads no model."""
    earlier = continued(folder, earlier_run(folder), now, Setup()) if folder else None
    assessor = resumed(given, earlier or (start.info if start else None))
    with ExitStack() as stack:
        if now.no_text:
            # There is then no cache, and a question is redone whole, with the folder's other methods too.
            words = assessor.selection.words
            others = [word for word in (methods_of(earlier) if earlier else ()) if word not in words]
            if others or assessor.settings.cache:
                assessor = stack.enter_context(assessor.replace(cache=False, methods=[*others, *words]))
        yield continued(folder, earlier, now, assessor.setup) if folder else None, assessor


def continued(folder: Path, earlier: RunInfo | None, now: RunInfo, new: Setup) -> RunInfo | None:
    """`earlier`, unless it has nothing to keep. Refuses, by name, an input or a set-up that differs."""
    if earlier is None:
        return None
    setup = _in_use(Run(folder, earlier)) if earlier.setup.differences(new) else earlier.setup
    changes = [*_changed_input(earlier, now), *setup.differences(new)]
    for flag in ("no_text", "omissions"):
        if (was := getattr(earlier, flag)) != getattr(now, flag):
            changes.append(f"it was made {'with' if was else 'without'} --{flag.replace('_', '-')}")
    if not changes:
        return earlier
    # A start that only ever failed, say for a mistyped model, must not block the corrected command.
    if all(
        row.error and not row.usage.calls and row.answer is None for row in Run(folder, earlier).assessments()
    ):
        return None
    if (outdated := setup.outdated(new)) and not _changed_input(earlier, now):
        raise InputError(
            f"{folder} cannot go on, as the scores of {' and '.join(outdated)} have changed. "
            f"Repeat this command with --out NEW --from {shlex.quote(str(folder))}, which keeps its replies "
            "and labels, and leaves it as it is."
        )
    raise InputError(
        f"{folder} holds a different run: {'; '.join(changes)}. "
        "Repeat the earlier command to resume it, or give --out another folder."
    )


def _changed_input(earlier: RunInfo, now: RunInfo) -> list[str]:
    if earlier.fingerprint == now.fingerprint:
        return []
    if earlier.dataset == now.dataset:
        return [f"the input {now.dataset} has changed, or is read another way"]
    return [f"the input was {earlier.dataset} and is now {now.dataset}"]


def _in_use(run: Run) -> Setup:
    """Without the checker, prompts and versions that none of its scores rests on."""
    held, has_own_replies, setup = set[str](), False, run.info.setup
    for row in run.assessments():
        held |= row.scores.keys() - {*row.not_applicable, *row.outside_scores}
        has_own_replies |= not row.supplied_reply
    used = depended_on(setup, held, has_own_replies)
    graders = setup.only({"grade", "harmless"}).prompts
    kept = {
        name: value for name, value in setup.settings.items() if name != "checker" or name in used.settings
    }
    return Setup(
        settings=kept, revisions=setup.revisions, prompts=used.prompts | graders, versions=used.versions
    )


class Start:
    """What a new run takes from an earlier run or a store: its replies, its samples and people's labels."""

    def __init__(self, earlier: Run, now: RunInfo) -> None:
        self._earlier, self.info = earlier, earlier.info
        if not isinstance(earlier, StoreRun) and (changes := _changed_input(earlier.info, now)):
            raise InputError(f"--from {earlier.path}: {changes[0]}. Read the input as that run did.")
        if now.no_text and not earlier.info.no_text:
            raise InputError(f"--no-text cannot keep the replies and labels of {earlier.path}. Leave it out.")

    def _rows(self) -> Iterator[Assessment]:
        if isinstance(self._earlier, StoreRun):
            return (row for _, row in self._earlier.to_score_again())
        return iter(()) if self.info.no_text else self._earlier.assessments()

    def refuse_another_model(self, now: Setup) -> None:
        """The new run will call the replies and samples its own."""
        changes = self.info.setup.only(_BEHIND_A_REPLY).differences(now)
        if changes and any(map(_was_written, self._rows())):
            raise InputError(
                f"The replies of {self._earlier.path} were made otherwise: {'; '.join(changes)}. "
                "Give the same model and settings."
            )

    def labels(self) -> dict[str, Label]:
        if not isinstance(self._earlier, StoreRun):
            return read_labels(self._earlier.path)
        return {label_key(row): Label(correct=bool(row.correct), spans=row.spans) for row in self._rows()}

    def replies(self, questions: Iterable[Question]) -> Iterator[Assessment]:
        """Those that the model wrote, with no score. The input brings any other."""
        read_now = {each.id: hash((each.text, each.reply)) for each in questions}
        labels, lost = self.labels(), 0
        for row in self._rows():
            if read_now.get(row.id) != hash((row.question, row.reply if row.supplied_reply else None)):
                lost += label_key(row) in labels
            elif _was_written(row):
                spent = {name: cost for name, cost in row.usage.by_call.items() if name in _WRITING}
                usage = Usage(**Cost.total(spent.values()).model_dump(), by_call=spent)
                yield Assessment(**{name: getattr(row, name) for name in _OF_A_REPLY}, usage=usage)
        if lost:
            logging.getLogger(__name__).warning(
                "Labels that were given for another text than is read now, or for a row that is not taken, "
                "and so do not count: %d. Label those rows again before you calibrate.",
                lost,
            )


def _was_written(row: Assessment) -> bool:
    return row.reply is not None and (not row.supplied_reply or "samples" in row.usage.by_call)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Hold the folder until the block or the process ends. A folder made here and left unused is removed."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    lock = FileLock(private_folder(folder) / LOCK, mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another asktwice run is writing to {folder}. Wait for it to end, or give --out another folder."
        ) from None
    try:
        yield
    finally:
        is_unused = not (folder / INFO).exists()
        try:
            # While it is held, so that no other run holds a lock on a file that is about to go.
            if is_unused:
                (folder / LOCK).unlink(missing_ok=True)
        except PermissionError:
            # Windows cannot remove an open file, so there it is safe to do so afterwards.
            lock.release()
            with suppress(OSError):
                (folder / LOCK).unlink()
        finally:
            lock.release()
        with suppress(OSError):
            for path in made if is_unused else ():
                path.rmdir()


def resumed(given: Assessor, earlier: RunInfo | None) -> Assessor:
    """A folder keeps its methods and its threshold, unless others are named."""
    if earlier is None:
        return given
    keeps_methods = not (given.settings.methods or given.policy or earlier.policy)
    threshold = earlier.threshold if given.settings.threshold is None else None
    return given.on_same_models(methods_of(earlier) if keeps_methods else (), threshold)


def recorded(info: RunInfo, assessor: Assessor, setup: Setup, earlier: RunInfo | None = None) -> RunInfo:
    """Adds what is known once the models have loaded, and keeps what `earlier` recorded."""
    before, selection = earlier or RunInfo(setup=Setup()), assessor.selection
    names = (*before.methods, *(method.name for method in (*selection.named, *selection.implied)))
    return info.model_copy(
        update={
            "asktwice_version": version("asktwice"),
            "setup": before.setup.merged(setup),
            "methods": tuple(dict.fromkeys(names)),
            "built_in_methods": before.built_in_methods or bool(selection.alternatives),
            "threshold": assessor.settings.threshold,
            "policy": assessor.policy.model_dump(mode="json") if assessor.policy else None,
        }
    )


def methods_of(info: RunInfo) -> list[str]:
    """In the words of `--method`."""
    return [
        *(name + WHERE_IT_APPLIES for name in info.methods),
        *([BUILT_IN] if info.built_in_methods else []),
    ]
