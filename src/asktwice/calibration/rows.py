"""What calibration is asked for and learns from, and which of those rows are not independent."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, ValidationInfo, field_validator
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from asktwice.calibration.rule import Columns, Flags
from asktwice.core.exchange import Hashes
from asktwice.core.records import Record

Numbers = NDArray[np.intp]


class Goal(Record):
    model_config = ConfigDict(frozen=True)

    max_error: float
    confidence: float = 0.95

    @field_validator("max_error", "confidence")
    @classmethod
    def _is_a_share(cls, value: float, field: ValidationInfo) -> float:
        lowest, example = (1e-9, "0.1 for 10%") if field.field_name == "max_error" else (0.5, "0.95 for 95%")
        if not lowest < value < 1:
            flag = "--" + str(field.field_name).replace("_", "-")
            raise ValueError(
                f"{flag} is {value:g}. It must lie above {lowest} and below 1, such as {example}."
            )
        return value


@dataclass(frozen=True)
class Rows:
    """Labelled rows, in an order that has nothing to do with their scores or labels."""

    columns: Columns
    wrong: Flags
    """Ignored where a row's score is infinite, as an unreadable answer's is."""

    def __len__(self) -> int:
        return len(self.wrong)

    def __getitem__(self, which: slice | Flags | Numbers) -> "Rows":
        return Rows({method: scores[which] for method, scores in self.columns.items()}, self.wrong[which])


class Ties:
    """What ties each row to others, added a row at a time."""

    def __init__(self) -> None:
        self._rows = 0
        self._links: list[tuple[int, int]] = []
        self._first: dict[str, int] = {}
        self._turns: dict[str, tuple[str, int] | None] = {}
        self._followers: dict[str, list[int]] = defaultdict(list)

    def add(self, group: str | None, hashes: Hashes | None) -> None:
        row, self._rows = self._rows, self._rows + 1
        for key in filter(None, (group and f"group {group}", hashes.question if hashes else None)):
            if (first := self._first.setdefault(key, row)) != row:
                self._links.append((first, row))
        if hashes is None:
            return
        for turn in hashes.turn:
            # A stock reply to several questions does not tell which conversation it was in.
            known = self._turns.setdefault(turn, (hashes.question, row))
            if known and known[0] != hashes.question:
                self._turns[turn] = None
        for turn in hashes.earlier:
            self._followers[turn].append(row)

    def units(self) -> Numbers:
        """A number for each row. Shared examples in the history tie nothing, since they are not rows."""
        followed = ((self._turns.get(turn), rows) for turn, rows in self._followers.items())
        links = self._links + [(turn[1], row) for turn, rows in followed if turn for row in rows]
        ends = np.array(links, dtype=np.intp).reshape(-1, 2).T
        graph = coo_array((np.ones(len(links)), (ends[0], ends[1])), shape=(self._rows, self._rows))
        return np.asarray(connected_components(graph, directed=False)[1], dtype=np.intp)


def one_of_each(units: Numbers, lots: NDArray[np.uint64]) -> Numbers:
    """The row with the lowest lot in each unit, in an order that says nothing of a unit's size."""
    by_lot = np.argsort(lots, kind="stable")
    _, firsts, sizes = np.unique(units[by_lot], return_index=True, return_counts=True)
    drawn = by_lot[firsts]
    # The lowest of many lots is low in its high bits alone.
    places = np.where(sizes > 1, lots[drawn].byteswap(), lots[drawn])
    return drawn[np.lexsort((drawn, places))]
