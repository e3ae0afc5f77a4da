"""All that reproduces a run. It holds no text of a question, no key and no local path."""

from pydantic import BaseModel, JsonValue

from asktwice.core.setup import Setup

FORMAT = 3


class RunInfo(BaseModel):
    format: int = FORMAT
    """Of the folder as it was found."""
    asktwice_version: str | None = None
    dataset: str = ""
    """The input's name."""
    model_name: str | None = None
    """What reports call the model whose replies these are."""
    variant: str | None = None
    """Tells this run from others of the same model and dataset, as with another prompt."""
    fingerprint: str | None = None
    """A hash of the input and of how it was read."""
    questions: int | None = None
    """How many results the folder has once its last run is complete."""
    skipped_rows: int = 0
    setup: Setup
    methods: tuple[str, ...] = ()
    """Those that run wherever they apply. The built-in rule's differ from one question to the next."""
    built_in_methods: bool = False
    """Whether those of the built-in rule have run too."""
    threshold: float | None = 0.0
    """Null where none was given."""
    policy: dict[str, JsonValue] | None = None
    """A copy of the policy that made the decisions."""
    no_text: bool = False
    omissions: bool = False
    """Whether what the replies leave out was checked too."""
