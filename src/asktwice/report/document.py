"""A report's words and tables, in the one shape that the terminal, Markdown, LaTeX and HTML all show."""

from dataclasses import dataclass, field

from asktwice.report.figures import MethodFigures, Share

NOTHING = "–"


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    """An interval, shown smaller."""
    bold: bool = False


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[Cell]]
    labels: int = 1
    """How many columns, from the left, name the row."""
    stacked: bool = False
    """Whether details go under their figures, where the format allows."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Heading:
    heading: str


Block = str | Heading | Table


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]
    warnings: list[str] = field(default_factory=list)


def number(value: float | None, form: str = ".3f") -> Cell:
    return Cell(NOTHING if value is None else format(value, form))


def auroc_cell(method: MethodFigures | None) -> Cell:
    if method is None or method.auroc is None:
        return Cell(NOTHING)
    return Cell(f"{method.auroc:.3f}", f"{method.low:.3f}–{method.high:.3f}")


def share_cell(share: Share | None) -> Cell:
    return Cell(f"{share.value:.1%}", f"{100 * share.low:.1f}–{share.high:.1%}") if share else Cell(NOTHING)


def in_words(share: Share) -> str:
    cell = share_cell(share)
    return f"{cell.text} ({share.count:,} of {share.total:,}; 95% interval {cell.detail})"
