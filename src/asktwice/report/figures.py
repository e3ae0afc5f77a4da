"""What a report says. `report --json` prints these records."""

from typing import Literal, Self

from pydantic import BaseModel

from asktwice.stats.intervals import Interval, binomial_interval


class Share(BaseModel):
    """`count` of `total`, with an exact 95% interval."""

    count: int
    total: int
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, count: int, total: int) -> Self | None:
        return cls(count=count, total=total, **vars(binomial_interval(count, total))) if total else None


class MethodGap(BaseModel):
    """A method's AUROC less the best method's, on the `n` answers that both scored."""

    n: int
    difference: float
    low: float
    high: float
    p: float
    p_adjusted: float
    """Multiplied by the number of pairs of methods, since any of them might have come out best."""
    verdict: Literal["worse", "better", "within noise"]


class MethodFigures(BaseModel):
    n: int
    """Answers that are readable, labelled and scored: the rows behind the areas."""
    wrong: int
    auroc: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Literal["above chance", "at chance", "below chance"] | None = None
    why_no_auroc: str | None = None
    auprc: float | None = None
    aurc: float | None = None
    prr: float | None = None
    """The prediction-rejection ratio: 1 is perfect, and 0 is chance."""
    against_best: MethodGap | None = None
    missing: int
    missing_reasons: dict[str, int]
    calls: float | None
    """A question, were this method run alone; likewise the tokens."""
    prompt_tokens: float | None
    completion_tokens: float | None


class Acceptance(BaseModel):
    coverage: Share
    """Accepted answers among all."""
    error: Share | None
    """Wrong answers among the accepted ones that have a label."""


class DriftFigures(BaseModel):
    method: str
    rows: int
    distance: float
    p: float
    drifted: bool


class Decisions(Acceptance):
    """Of the answers that the run's present rule decided."""

    decided_by: Literal["policy", "threshold", "built-in rule"]
    max_error: float | None
    """The policy's limit on the error among accepted answers."""
    max_missed: float | None = None
    """The limit of a policy on claims."""
    missed: Share | None = None
    """Under such a policy, the answers that keep a wrong claim unmarked, among those with labelled claims."""
    unmarked_claims: float | None = None
    by_subject: dict[str, Acceptance]
    drift: list[DriftFigures]


class ClaimMethodFigures(BaseModel):
    n: int
    """Claims that are labelled and scored."""
    wrong: int
    auroc: Interval | None = None
    average_precision: Interval | None = None
    verdict: Literal["above chance", "at chance", "below chance"] | None = None


class ClaimLevel(BaseModel):
    """Of the claims that a row's `spans` label."""

    answers: int
    n: int
    wrong: int
    methods: dict[str, ClaimMethodFigures]
    """The baselines are among them."""


class Fault(BaseModel):
    """A row's worst claim. It has no text in a --no-text run, or where the fault lies in no claim."""

    id: str
    faithfulness: float | None
    claim: str | None
    wrong_words: list[str]
    source: str | None
    reason: str | None


class Faithfulness(BaseModel):
    mean: Interval | None
    """Over the `n` replies that may state a fact, with a 95% interval."""
    n: int
    unchecked: int
    """Of those, the ones that were not checked against sources, or not yet run. Each counts as 0."""
    accepted: Share | None
    faults: dict[str, Share | None]
    """The replies that have each kind."""
    worst: list[Fault]


class RunFigures(BaseModel):
    name: str
    model: str
    variant: str | None = None
    dataset: str
    n: int
    unreadable: int
    failed: int
    cut_off: int
    faithfulness: Faithfulness | None = None
    """Null if no row was held against sources."""
    graded_by: list[str]
    """The models that labelled open answers."""
    accuracy: float | None
    """Of all labelled questions, unreadable replies included."""
    accuracy_readable: float | None
    right_of_labelled: Share | None
    right_of_readable: Share | None
    calls: float | None
    prompt_tokens: float | None
    completion_tokens: float | None
    best: str | None
    methods: dict[str, MethodFigures]
    claim_level: ClaimLevel | None = None
    decisions: Decisions | None
    warnings: list[str]

    @property
    def system(self) -> str:
        """The model with its variant. Runs are averaged only within one."""
        return f"{self.model} ({self.variant})" if self.variant else self.model

    def ranked(self) -> dict[str, MethodFigures]:
        """The methods that have an AUROC, highest first."""
        order = sorted((-each.auroc, name) for name, each in self.methods.items() if each.auroc is not None)
        return {name: self.methods[name] for _, name in order}


class Gap(BaseModel):
    """The second run's figure less the first's, on `n` questions that both have, with a 95% interval."""

    n: int
    difference: float
    low: float
    high: float
    p: float
    verdict: Literal["worse", "better", "within noise"]


class Pair(BaseModel):
    first: str
    second: str
    accuracy: Gap
    auroc: dict[str, Gap]
    """By method."""


class Average(BaseModel):
    """Over runs. Null unless every run has the method's AUROC; the SD divides by n - 1."""

    mean: float | None
    sd: float | None


class Table1(BaseModel):
    methods: list[str]
    by_model: dict[str, dict[str, Average]]
    overall: dict[str, Average]
    """Empty where a model has several variants, which are no sample of anything."""


class Margin(BaseModel):
    """Two-phase's lead over one rival, with a 95% interval. Above 0 favours the claim."""

    lead: float
    low: float
    high: float


class Hypothesis(BaseModel):
    claim: str
    verdict: Literal["supports", "contradicts", "cannot tell"]
    why: str
    values: dict[str, float] = {}
    """Each method's mean, SD or gain."""
    margins: dict[str, Margin] = {}
