"""The policy file: the traffic that it was fitted on, and how it rules on one assessment."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import Field, ValidationError, model_validator
from pydantic_core import from_json

from asktwice import migrations
from asktwice.calibration.rule import (
    Drift,
    Stage,
    Stored,
    claim_score,
    follow,
    tried_methods,
    usable_score,
    with_member_scores,
)
from asktwice.core.assessment import Assessment, member_of
from asktwice.core.decoding import decode
from asktwice.core.errors import InputError
from asktwice.core.exchange import Origin
from asktwice.core.question import Kind
from asktwice.core.records import explain
from asktwice.core.setup import Setup
from asktwice.core.storage import check_format, write_whole

T = TypeVar("T")

FORMAT = 3
MAX_BYTES = 1_000_000
SCORE_AGAIN = (
    "repeat the labelled run's command with --out NEW --from OLD, or for a review store, give "
    "asktwice run STORE --out NEW the service's models and methods"
)
_FALSE_ALARMS = 0.01
"""The chance of any warning of drift, over all of a policy's methods, when nothing has changed."""
_PROVIDER = re.compile(r"^(?:openai|local|hf):|^.*/")
_SNAPSHOT = re.compile(r"-(?:\d{4}-\d\d-\d\d|\d{8}|\d{4})$|:latest$")
_REPLIES = {"own": "the model's own replies", "supplied": "replies that come with the question"}


class Ruling(NamedTuple):
    decision: Literal["accept", "review", "continue"]
    """`continue` asks for the next stage's methods."""
    risk: float | None
    reasons: list[str]


class Traffic(NamedTuple):
    """What one row shows of the application."""

    system_prompt: str | None
    follow_up: bool
    model: str | None

    @classmethod
    def of(cls, row: Assessment) -> Self:
        hashes = row.hashes
        return cls(hashes.system_prompt if hashes else None, bool(hashes and hashes.follow_up), row.model)


class Application(Stored):
    """The system prompts of the traffic that a policy was fitted on, and the models that replied."""

    system_prompts: tuple[str | None, ...] | None = (None,)
    """Their hashes, with null for none. Null as a whole where the prompt differed from row to row."""
    follow_ups: bool = False
    """Whether any question had earlier turns."""
    models: tuple[str, ...] = ()
    """Empty if the rows named none."""

    @property
    def has_chats(self) -> bool:
        return self.follow_ups or self.system_prompts != (None,)

    @classmethod
    def of(cls, rows: Sequence[Traffic], units: Iterable[int], fewest: int) -> Self:
        distinct = set(zip(rows, units, strict=True))
        prompts = Counter(prompt for prompt, _ in {(row.system_prompt, unit) for row, unit in distinct})
        models = Counter(model for model, _ in {(row.model, unit) for row, unit in distinct} if model)
        single = sum(count == 1 for prompt, count in prompts.items() if prompt)
        varies = single > max(1, prompts.total() / 2)
        return cls(
            system_prompts=None if varies else _frequent(prompts, fewest),
            follow_ups=any(row.follow_up for row in rows),
            models=_frequent(models, fewest),
        )

    def change_in(self, row: Traffic) -> str | None:
        """Why the guarantee does not reach this row, if it does not."""
        if self.system_prompts is not None and row.system_prompt not in self.system_prompts:
            return "the system prompt has changed since the policy was fitted"
        if row.model and self.models and not any(_same_model(each, row.model) for each in self.models):
            fitted = " and ".join(self.models)
            return f"the model has changed: the policy was fitted on {fitted}, not on {row.model}"
        if row.follow_up and not self.follow_ups:
            return "the policy was fitted on first questions alone, and this one has earlier turns"
        return None


def _frequent(counts: Counter[T], fewest: int) -> tuple[T, ...]:
    """A few rows from a new prompt or model must not ride on the many from an old one."""
    enough = min(fewest, max(counts.values(), default=0) / 2)
    return tuple(sorted((value for value, count in counts.items() if count >= enough), key=str))


def _same_model(first: str, second: str) -> bool:
    """A log may hold the name that was asked for, where a reply names its dated snapshot."""
    one, other = (_PROVIDER.sub("", name.lower()) for name in (first, second))
    return one in (other, _SNAPSHOT.sub("", other)) or other == _SNAPSHOT.sub("", one)


class Policy(Stored):
    """With `confidence`, at most `max_error` of the answers that this accepts are wrong.

    With `claims`, the limit is instead on the share of all answers that keep a wrong claim unmarked.
    """

    format: int = Field(default=FORMAT, ge=FORMAT, le=FORMAT)
    max_error: float = Field(gt=0, lt=1)
    confidence: float = Field(gt=0, lt=1)
    claims: bool = False
    kinds: tuple[Kind, ...] = Field(min_length=1)
    origins: tuple[Origin, ...] = Field(default=("own",), min_length=1)
    """Whose replies it was fitted on: the model's own, or those supplied with the questions."""
    application: Application = Application()
    outside_scores: tuple[str, ...] = ()
    """The scores of its stages that each row must bring."""
    setup: Setup
    stages: tuple[Stage, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _cuts_claims_by_one_method(self) -> Self:
        if self.claims and (len(self.stages) > 1 or self.stages[0].log_odds):
            raise ValueError("a policy on claims has one stage, of one method")
        return self

    @property
    def promise(self) -> str:
        """The limit, in words."""
        what = "answers keep a wrong claim unmarked" if self.claims else "accepted answers are wrong"
        return f"at most {100 * self.max_error:g}% of {what}"

    @property
    def methods(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(method for stage in self.stages for method in stage.methods))

    @property
    def threshold(self) -> float | None:
        """The last stage's. None if no threshold was safe."""
        return self.stages[-1].threshold

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read the policy in the JSON file at `path`."""
        path = Path(path)
        way_out = "Write one with asktwice calibrate."
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"{path}: the policy cannot be read ({error.strerror}). {way_out}") from None
        if len(content) > MAX_BYTES:
            raise InputError(f"{path} is not a policy: it is over {MAX_BYTES:,} bytes long. {way_out}")
        try:
            fields = from_json(decode(content))
        except ValueError as error:
            raise InputError(f"{path} is not a policy: it is not JSON ({error}). {way_out}") from None
        check_format(path, "policy", fields.get("format") if isinstance(fields, dict) else None, FORMAT)
        try:
            return cls.model_validate(migrations.policy(fields))
        except (KeyError, TypeError, AttributeError):
            raise InputError(f"{path} is not a valid policy: part of it is missing. {way_out}") from None
        except ValidationError as error:
            raise InputError(f"{path} is not a valid policy: {explain(error)}. {way_out}") from None

    def save(self, path: str | Path) -> None:
        """Write the policy to `path`. An earlier policy there is replaced, and any other file is not."""
        path = Path(path)
        if path.exists() and not self._may_replace(path):
            raise InputError(f"{path} exists and is not a policy, so it is left as it is. Name a new file.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, self.model_dump_json(indent=1) + "\n")
        except OSError as error:
            raise InputError(f"{path}: the policy cannot be written ({error.strerror}).") from None

    @classmethod
    def _may_replace(cls, path: Path) -> bool:
        try:
            return path.is_file() and bool(path.stat().st_size == 0 or cls.load(path))
        except InputError:
            return False

    def judge(self, assessment: Assessment) -> Ruling:
        """Decide on `assessment` from its stored scores, with no model call.

        A cascade that needs its next stage's scores gives the decision "continue". Otherwise the ruling is
        the same whether or not later stages have been scored.
        """
        if reason := self._why_not_fitted(assessment):
            return Ruling("review", None, [reason])
        if (marks := self.marks(assessment)) is not None:
            return self._on_claims(assessment, marks)
        assessment = with_member_scores(assessment)
        tried = tried_methods(assessment).union(self.outside_scores)
        for number, stage in enumerate(self.stages):
            if number and not assessment.error and not tried >= set(stage.methods):
                return Ruling("continue", None, ["the policy's next stage has not been run"])
            if bars := assessment.bars(stage.methods):
                return Ruling("review", None, bars)
            score = stage.score({name: np.array([usable_score(assessment, name)]) for name in stage.methods})
            if not stage.passes_on(score)[0]:
                break
        risk = float(stage.risk.at(score)[0]) if stage.risk else None
        if stage.accepts(score)[0]:
            return Ruling("accept", risk, [])
        return Ruling("review", risk, [self._why_not(stage, float(score[0]))])

    def change_in(self, assessment: Assessment) -> str | None:
        """How the application behind this answer differs from the one that the policy was fitted on."""
        return self.application.change_in(Traffic.of(assessment))

    def outdated(self, setup: Setup) -> str | None:
        """Why it may accept nothing, if `setup` no longer gives the scores that it was fitted on."""
        if not (changed := self.setup.outdated(setup)):
            return None
        flags = f"--max-error {self.max_error:g}" + " --claims" * self.claims
        flags += f" --confidence {self.confidence:g}" * (self.confidence != 0.95)
        flags += f" --method {self.methods[0]}" * (len(self.methods) == 1)
        flags += " --cascade" * (len(self.stages) > 1)
        was, now = (each.settings.get("checker") for each in (self.setup, setup))
        checkers = f", with the checker {was} and not {now}" if was and now and was != now else ""
        return (
            f"The policy has no guarantee, as the scores of {' and '.join(changed)} have changed since it "
            f"was fitted{checkers}. To fit it again from the same labels, {SCORE_AGAIN}; "
            f"then: asktwice calibrate NEW {flags} --out POLICY."
        )

    def _why_not_fitted(self, assessment: Assessment) -> str | None:
        if assessment.kind not in self.kinds:
            fitted = " and ".join(self.kinds)
            return f"the policy was fitted on {fitted} questions, not on {assessment.kind} ones"
        if assessment.origin not in self.origins:
            return f"the policy was not fitted on {_REPLIES[assessment.origin]}"
        return self.change_in(assessment)

    def marks(self, assessment: Assessment) -> list[bool | None] | None:
        """Whether each claim is marked; None for an unchecked one. None unless this cuts its claims."""
        if not self.claims or self._why_not_fitted(assessment):
            return None
        method = self.methods[0]
        passes = self.stages[0].accepts(np.array([claim_score(claim, method) for claim in assessment.claims]))
        return [
            None if claim.status == "unchecked" and method not in claim.scores else not passed
            for claim, passed in zip(assessment.claims, passes.tolist(), strict=True)
        ]

    def _on_claims(self, assessment: Assessment, marks: list[bool | None]) -> Ruling:
        reasons = assessment.bars(self.methods)
        if marked := sum(mark is True for mark in marks):
            reasons.insert(0, f"the policy marks {marked} of {len(marks)} claims")
        if not reasons and (not marks or None in marks):
            reasons.append(f"{self.methods[0]} did not score every claim")
        return Ruling("review" if reasons else "accept", None, reasons)

    def _why_not(self, stage: Stage, score: float) -> str:
        if self.threshold is None:
            return f"the policy found no threshold that keeps error under {100 * self.max_error:g}%"
        sources = dict.fromkeys("the panel" if member_of(name) else name for name in stage.methods)
        name = stage.methods[0] if stage.log_odds is None else f"the score from {' and '.join(sources)}"
        limit = stage.threshold if stage.review_above is None else stage.review_above
        of_limit = "" if limit is None else f" of {limit:.4g}"
        return f"{name} is {score:.4g}, above the policy's limit{of_limit}"

    def drift(self, assessments: Iterable[Assessment]) -> list[Drift]:
        """Compare each method's scores with the calibration set's. It needs no labels."""
        methods = self.methods
        rows = (
            [usable_score(assessment, method) for method in methods]
            for assessment in map(with_member_scores, assessments)
            if not self._why_not_fitted(assessment)
        )
        table = np.fromiter(rows, dtype=np.dtype((np.float64, (len(methods),))))
        columns = dict(zip(methods, table.T, strict=True))
        _, reached = follow(self.stages, columns)
        return [
            spread.compare(method, columns[method][rows_here], _FALSE_ALARMS / len(methods))
            for stage, rows_here in zip(self.stages, reached, strict=True)
            for method, spread in stage.calibration_scores.items()
            if rows_here.any()
        ]
