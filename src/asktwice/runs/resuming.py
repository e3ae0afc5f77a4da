"""Whether a run may go on in a folder, and what it keeps of the run that is there."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout

from asktwice.assessor import Assessor
from asktwice.assessor.deciding import BUILT_IN, WHERE_IT_APPLIES
from asktwice.core.errors import InputError
from asktwice.core.run_info import RunInfo
from asktwice.core.setup import Setup
from asktwice.core.storage import private_folder
from asktwice.runs.folder import INFO, Run, read_info

LOCK = ".lock"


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


def continues(folder: Path, earlier: RunInfo, now: RunInfo) -> bool:
    """Refuse, by name, a run that does not fit the folder. False if there is nothing in it to keep."""
    changes = earlier.setup.differences(now.setup)
    if earlier.fingerprint != now.fingerprint:
        changes.insert(
            0,
            f"the input {now.dataset} has changed, or is read another way"
            if earlier.dataset == now.dataset
            else f"the input was {earlier.dataset} and is now {now.dataset}",
        )
    if earlier.no_text != now.no_text:
        changes.append(f"it was made {'with' if earlier.no_text else 'without'} --no-text")
    if not changes:
        return True
    # A start that only ever failed, say for a mistyped model, must not block the corrected command.
    if all(
        row.error and not row.usage.calls and row.answer is None for row in Run(folder, earlier).assessments()
    ):
        return False
    raise InputError(
        f"{folder} holds a different run: {'; '.join(changes)}. "
        "Repeat the earlier command to resume it, or give --out another folder."
    )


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
    return given.on_same_models(_words(earlier) if keeps_methods else (), threshold)


def without_text(given: Assessor, earlier: RunInfo | None) -> Assessor:
    """There is then no cache, and a question is redone whole, with the folder's other methods too."""
    words = given.selection.words
    others = [word for word in (_words(earlier) if earlier else ()) if word not in words]
    if not others and not given.settings.cache:
        return given
    return given.replace(cache=False, methods=[*others, *words])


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


def _words(info: RunInfo) -> list[str]:
    return [
        *(name + WHERE_IT_APPLIES for name in info.methods),
        *([BUILT_IN] if info.built_in_methods else []),
    ]
