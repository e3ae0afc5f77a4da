"""What a run folder or a policy records, so that its scores can be reproduced. It holds no text or key."""

import json
from collections.abc import Container, Mapping

from pydantic import BaseModel, Field, JsonValue

from asktwice.core.claim import SUPPORT

QUICK_CHECKS = "checks_without_thinking"
"""The setting that says whether a server was asked not to think in short checks."""
FORMAT = 3


class Setup(BaseModel):
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    """The models' names and the settings that change a reply or a score."""
    revisions: dict[str, str] = Field(default_factory=dict)
    """By role (`model`, `nli`, …), for the models that the chosen methods load."""
    prompts: dict[str, str] = Field(default_factory=dict)
    """A hash of each prompt."""
    versions: dict[str, str] = Field(default_factory=dict)
    """By method. The claim cutter's is part of theirs."""

    def merged(self, later: "Setup") -> "Setup":
        return Setup(**{part: entries | getattr(later, part) for part, entries in self})

    def only(self, names: Container[str]) -> "Setup":
        """The settings, roles, prompts and methods of these names."""
        return Setup(**{part: {key: each[key] for key in each if key in names} for part, each in self})

    def outdated(self, now: "Setup") -> list[str]:
        """The methods whose scores have changed since, with their code or with the checker's weights."""
        changed = {name for name, was in self.versions.items() if now.versions.get(name, was) != was}
        weights = {each.revisions.get("checker") for each in (self, now)} - {None}
        if len(weights) > 1 and self.settings.get("checker") == now.settings.get("checker"):
            changed |= self.versions.keys() & {SUPPORT}
        return sorted(changed)

    def differences(self, now: "Setup") -> list[str]:
        """Name what changed. An entry that only one side has, such as a model not loaded, is no change."""
        parts: list[tuple[str, Mapping[str, JsonValue], Mapping[str, JsonValue]]] = [
            ("{}", self.settings, now.settings),
            ("the revision of {}", self.revisions, now.revisions),
            ("the prompt {}", self.prompts, now.prompts),
            ("the version of the method {}", self.versions, now.versions),
        ]
        return [
            f"{label.format(key)} was {json.dumps(old[key])} and is now {json.dumps(new[key])}"
            for label, old, new in parts
            for key in old
            if key in new and old[key] != new[key]
        ]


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
