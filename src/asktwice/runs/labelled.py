"""The numbers of a run's labelled rows, gathered in one pass that keeps no text."""

import hashlib
import json
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from asktwice.calibration.claim_result import Answer, is_unpointed
from asktwice.calibration.learn import Price
from asktwice.calibration.policy import Traffic
from asktwice.calibration.rows import Ties
from asktwice.calibration.rule import tried_methods, usable_score, with_member_scores
from asktwice.core.assessment import PANEL, Assessment, member_of
from asktwice.core.errors import InputError
from asktwice.core.exchange import Origin
from asktwice.core.question import Kind
from asktwice.runs.folder import Run, label_key, read_labels
from asktwice.runs.store_run import StoreRun, first_reply, labelled

AUDITS = "Only answers drawn for audit count, oldest first, up to the first without a mark."
_SHARE_THAT_A_MEMBER_ANSWERS = 0.9


class Labelled:
    """With `of_claims`, the rows whose claims a person has judged and a method has scored."""

    def __init__(self, run: Run, of_claims: bool = False) -> None:
        self.path, self.is_store, self.of_claims = run.path, isinstance(run, StoreRun), of_claims
        self.left_out: Counter[str] = Counter()
        self.failed = self.acceptable = self.untraced = self.with_spans = self.unpointed = 0
        self.scores: dict[str, array[float]] = {}
        self.answers: list[dict[str, Answer]] = []
        self.wrong, self.lots, self.ties = array("b"), array("Q"), Ties()
        self.kinds: list[Kind] = []
        self.origins: list[Origin] = []
        self.traffic: list[Traffic] = []
        self.outside: set[str] = set()
        self.tried: Counter[str] = Counter()
        self.costed: Counter[str] = Counter()
        self.calls: Counter[str] = Counter()
        self.tokens: Counter[str] = Counter()
        self.first_bar: dict[str, str] = {}
        self.claim_methods: set[str] = set()
        sample = FairSample(run, of_claims)
        self.unused_marks = sample.warnings()
        yes_no_golds, open_left_out = set(), 0
        for row in sample:
            if cause := self._why_left_out(row):
                self.left_out[cause] += 1
                open_left_out += row.kind == "open"
            else:
                yes_no_golds |= {row.gold} if row.kind == "yes-no" and row.gold else set()
                self._add(with_member_scores(row))
        if not self.wrong or (of_claims and not (self.with_spans and self.claim_methods)):
            raise InputError(self._why_no_labels())
        # Where a gold of "N" or "0" was taken for an open question's reference, only "Yes" rows count.
        if open_left_out and yes_no_golds and not yes_no_golds >= {"yes", "no"}:
            raise InputError(
                f'{self.path}: no yes/no question has the gold "{min({"yes", "no"} - yes_no_golds)}", and '
                f"{open_left_out:,} other rows have no label that counts. If their gold was written as N, Y, "
                "F, 1 or 0, the rest would give a false guarantee. Run the file again into a new folder, "
                "without any open questions."
            )

    def _why_left_out(self, row: Assessment) -> str | None:
        if self.of_claims:
            if row.spans is None and row.correct is None:
                return "for having no label"
            # Counted as answers with no miss, these would make room for misses among the others.
            can_pass = any(claim.scores or claim.status == "no-fact" for claim in row.claims)
            return None if can_pass and not row.error else "for having no scored claim"
        if row.graded_by:
            return "because a model graded them, which gives no guarantee"
        unreadable = row.answer is None and (row.gold is not None or self.is_store)
        return "for having no label" if row.correct is None and not unreadable else None

    def _add(self, row: Assessment) -> None:
        for method in row.scores.keys() - self.scores.keys():
            self.scores[method] = array("d", [np.inf]) * len(self.wrong)
        for method, scores in self.scores.items():
            scores.append(usable_score(row, method))
            if scores[-1] == np.inf and method not in self.first_bar:
                self.first_bar[method] = row.bars([method])[0]
        if self.of_claims:
            methods = {method for claim in row.claims for method in claim.scores}
            self.claim_methods |= methods
            if any(claim.status == "no-fact" for claim in row.claims):
                methods |= row.scores.keys()
            self.answers.append({method: Answer.of(row, method) for method in methods})
            self.with_spans += row.spans is not None
            self.unpointed += is_unpointed(row)
        self.wrong.append(row.correct is False)
        self.kinds.append(row.kind)
        self.origins.append(row.origin)
        self.traffic.append(Traffic.of(row))
        self.outside.update(row.outside_scores)
        self.lots.append(int.from_bytes(hashlib.blake2b(json.dumps(row.id).encode(), digest_size=8).digest()))
        self.ties.add(row.group, row.hashes)
        self.untraced += row.hashes is None
        if not row.bars([]):
            self.acceptable += 1
            self.tried.update(tried_methods(row))
        if row.error:
            self.failed += 1
        else:
            for method, cost in row.usage.by_method.items():
                self.costed[method] += 1
                self.calls[method] += cost.calls
                self.tokens[method] += cost.prompt_tokens

    def _why_no_labels(self) -> str:
        if unscored := self.left_out["for having no scored claim"]:
            return (
                f"{self.path}: no method scored the claims of its {unscored:,} labelled answers. "
                "Run it with a method that does; asktwice methods lists them."
            )
        if self.is_store:
            if any(sentence.startswith("Marked") for sentence in self.unused_marks):
                return " ".join(
                    [f"{self.path} has marks, but none that count yet.", *self.unused_marks, AUDITS]
                )
            return f"{self.path} has no marked audits. Mark them in the review queue. {AUDITS}"
        if self.of_claims:
            return (
                f'{self.path} has no labels on claims. Give its rows "spans", or have people quote the wrong '
                "text: asktwice label --export."
            )
        if graded := self.left_out.total() - self.left_out["for having no label"]:
            return (
                f"{self.path}: a model graded all {graded:,} labelled answers, and such labels "
                "give no guarantee. Use questions with a gold answer, or experts' marks from a review store."
            )
        return (
            f"{self.path} has no labelled rows. Run a file whose rows have a gold answer, or have people "
            "label the replies: asktwice label --export."
        )

    def _is_partial(self, method: str) -> bool:
        """A method that was skipped, as in a cascade, was skipped on rows unlike the others."""
        if member_of(method) and self.tried[PANEL] == self.acceptable:
            return self.tried[method] < _SHARE_THAT_A_MEMBER_ANSWERS * self.acceptable
        return method not in self.outside and self.tried[method] < self.acceptable

    def _is_usable(self, method: str) -> bool:
        return min(self.scores[method]) < np.inf

    def named(self, asked: Sequence[str]) -> list[str]:
        """The run's own spelling of these names."""
        spellings = {name.lower(): name for name in self.scores} | {name: name for name in self.scores}
        names = {
            spellings.get(name.strip()) or spellings.get(name.strip().lower(), name.strip()) for name in asked
        }
        if self.scores and (unknown := sorted(names - self.scores.keys())):
            held = ", ".join(sorted(self.scores))
            raise InputError(f"{self.path} has no scores of {unknown[0]}. Its methods are: {held}.")
        return sorted(names)

    def candidates(self, asked: Sequence[str]) -> list[str]:
        """A panel of several stands for its members."""
        if not self.scores:
            raise InputError(f"{self.path} has no scores. See why with asktwice report, and run it again.")
        names = asked or sorted(self.scores)
        whole = [name for name in names if not self._is_partial(name)]
        if not whole or len(whole) < len(asked):
            name = next(filter(self._is_partial, names))
            again = "Serve into a new store" if self.is_store else "Run it again"
            raise InputError(
                f"{self.path}: {name} was run on only {self.tried[name]:,} of {self.acceptable:,} rows, as "
                f"under a cascade or after a change of methods. {again} with --method {name} and no --policy."
            )
        if PANEL in whole:
            members = [name for name in self.scores if member_of(name) and not self._is_partial(name)]
            others = {name for name in whole if name != PANEL and not member_of(name)}
            whole = sorted(others.union(members if len(members) > 1 or PANEL not in self.scores else [PANEL]))
        return list(filter(self._is_usable, whole)) or whole[:1]

    def costs(self) -> dict[str, Price]:
        return {m: Price(self.calls[m] / rows, self.tokens[m] / rows) for m, rows in self.costed.items()}

    def warnings(self, asked: Sequence[str]) -> list[str]:
        counted = {
            **{f"Rows left out {cause}": count for cause, count in self.left_out.items()},
            "Rows counted as review because a model call failed": self.failed,
            "Wrong answers with no text pointed out, whose claims all count as wrong": self.unpointed,
        }
        warnings = [f"{what}: {count:,}." for what, count in counted.items() if count]
        shown = [
            name
            for name in sorted(self.scores)
            if not asked or name in asked or (member_of(name) and PANEL in asked)
        ]
        for method in () if self.of_claims else shown:
            if self._is_partial(method):
                warnings.append(f"{method} is left out: it was run on only some rows.")
            elif not self._is_usable(method):
                warnings.append(f"{method} can accept no row. In the first, {self.first_bar[method]}.")
        return warnings


class FairSample:
    """A run's or a store's rows as calibration counts them. One that does not count has no label.

    A sheet's rows are in random order, so its fair sample is as many rows from the top as there are labels.
    One among those that has no label may be wrong, and counts so.
    """

    def __init__(self, run: Run, of_claims: bool) -> None:
        self._run, self._of_claims = run, of_claims
        self._labels = {} if isinstance(run, StoreRun) else read_labels(run.path)
        self._input_has_spans = not self._labels
        on_sheet = set()
        for row in run.assessments() if self._labels else ():
            key = label_key(row)
            self._input_has_spans |= row.spans is not None and key not in self._labels
            if key in self._labels or (row.reply and row.answer is not None and not self._is_judged(row)):
                on_sheet.add(key)
        order = sorted(on_sheet)
        count = sum(key in self._labels for key in order)
        self._passed_over = {key for key in order[:count] if key not in self._labels}
        self._below = {key for key in order[count:] if key in self._labels}

    def __iter__(self) -> Iterator[Assessment]:
        if isinstance(self._run, StoreRun):
            return map(first_reply, map(labelled, self._run.audits(self._of_claims)))
        return map(first_reply, map(self._as_counted, self._run.assessments()))

    def _is_judged(self, row: Assessment) -> bool:
        """A gold says whether the chosen option is right, and nothing of the explanation's claims."""
        if self._of_claims and row.spans is not None:
            return True
        return row.correct is not None and not row.graded_by and not (self._of_claims and row.gold)

    def _as_counted(self, row: Assessment) -> Assessment:
        key, bare = label_key(row) if self._labels else "", {"spans": None, "graded_by": None}
        if key in self._passed_over:
            return row.model_copy(update={"correct": False, **bare})
        if key in self._below:
            return row.model_copy(update={"correct": None, **bare})
        if not self._of_claims or key in self._labels or self._is_judged(row):
            return row
        # Where people labelled the input, "wrong" beside a gold may be their verdict.
        is_wrong = row.correct is False and not row.graded_by and self._input_has_spans
        return row.model_copy(update={"correct": False if is_wrong else None, **bare})

    def warnings(self) -> list[str]:
        if isinstance(self._run, StoreRun):
            return self._run.unused_marks(self._of_claims)
        if not self._passed_over:
            return []
        return [
            f"Rows of the sheet that were passed over: {len(self._passed_over):,}. They count as wrong, and "
            "as many labels further down are not used, since picked rows are no fair sample. Label every row "
            "from the top down."
        ]
