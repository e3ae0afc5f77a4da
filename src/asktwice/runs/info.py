"""`run.json`: all that reproduces a run. It holds no text of a question, no key and no local path."""

from pathlib import Path

from pydantic import BaseModel, Field, JsonValue, ValidationError

from asktwice.core.errors import InputError
from asktwice.core.records import explain
from asktwice.core.setup import Setup
from asktwice.core.storage import check_format, write_whole

FORMAT = 1
INFO = "run.json"


class RunInfo(BaseModel):
    format: int = FORMAT
    asktwice_version: str | None = None
    dataset: str = ""
    """The input's name."""
    fingerprint: str | None = None
    """A hash of the input and of how it was read."""
    questions: int | None = None
    """How many results the folder has once its last run is complete."""
    skipped_rows: int = 0
    setup: Setup
    methods: tuple[str, ...] = ()
    threshold: float = 0.0
    policy: dict[str, JsonValue] | None = None
    """A copy of the policy that made the decisions."""
    no_text: bool = False


class _Versioned(BaseModel):
    format: JsonValue = Field(default=None)


def read_info(folder: Path) -> RunInfo:
    path = folder / INFO
    try:
        content = path.read_bytes()
        check_format(path, "run", _Versioned.model_validate_json(content).format, FORMAT)
        return RunInfo.model_validate_json(content)
    except (FileNotFoundError, NotADirectoryError):
        cause = f"it has no {INFO}" if folder.exists() else "it does not exist"
        raise InputError(
            f"{folder} is not a run folder: {cause}. Name the folder that was given to asktwice run --out."
        ) from None
    except ValidationError as error:
        raise InputError(
            f"{path} is damaged ({explain(error)}). Restore it, or run again into another folder."
        ) from None


def write_info(folder: Path, info: RunInfo) -> None:
    write_whole(folder / INFO, info.model_dump_json(indent=2) + "\n")
