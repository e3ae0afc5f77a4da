"""Reading and writing `run.json`, which holds a run's `RunInfo`."""

from pathlib import Path

from pydantic import JsonValue, TypeAdapter, ValidationError

from asktwice import migrations
from asktwice.core.errors import InputError
from asktwice.core.records import explain
from asktwice.core.run_info import FORMAT, RunInfo
from asktwice.core.storage import check_format, write_whole

INFO = "run.json"


_JSON_OBJECT = TypeAdapter(dict[str, JsonValue])


def read_info(folder: Path) -> RunInfo:
    path = folder / INFO
    try:
        content = path.read_bytes()
        stored = _JSON_OBJECT.validate_json(content)
        check_format(path, "run", stored.get("format"), FORMAT)
        return RunInfo.model_validate(migrations.run_info(stored))
    except (FileNotFoundError, NotADirectoryError):
        cause = f"it has no {INFO}" if folder.exists() else "it does not exist"
        raise InputError(
            f"{folder} is not a run folder: {cause}. Name the folder that was given to asktwice run --out."
        ) from None
    except (ValidationError, KeyError, TypeError, AttributeError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else "part of it is missing"
        raise InputError(
            f"{path} is damaged ({cause}). Restore it, or run again into another folder."
        ) from None


def write_info(folder: Path, info: RunInfo) -> None:
    write_whole(folder / INFO, info.model_copy(update={"format": FORMAT}).model_dump_json(indent=2) + "\n")
