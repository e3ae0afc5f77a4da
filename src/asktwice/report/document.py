"""A report's words and tables in one shape, and the forms in which it is written, with all text escaped."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import polars as pl
from pydantic import BaseModel

from asktwice.stats.intervals import Gap, Interval, Share

NOTHING = "–"


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    """An interval or a remark, shown smaller."""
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


def area_cell(area: Interval | None) -> Cell:
    return Cell(f"{area.value:.3f}", f"{area.low:.3f}–{area.high:.3f}") if area else Cell(NOTHING)


def signed_cell(value: float, low: float, high: float, scale: int = 1) -> Cell:
    """A difference with its interval. One that is scaled up needs fewer decimals."""
    first, *ends = (format(scale * each, "+.3f" if scale == 1 else "+.1f") for each in (value, low, high))
    return Cell(first, " to ".join(ends))


def gap_cells(gap: Gap) -> list[Cell]:
    p = Cell("<0.001") if gap.deciding_p < 0.001 else number(gap.deciding_p)
    return [signed_cell(gap.difference, gap.low, gap.high), p, Cell(gap.verdict)]


def share_cell(share: Share | Interval | None) -> Cell:
    return Cell(f"{share.value:.1%}", f"{100 * share.low:.1f}–{share.high:.1%}") if share else Cell(NOTHING)


def in_words(share: Share) -> str:
    cell = share_cell(share)
    return f"{cell.text} ({share.count:,} of {share.total:,}; 95% interval {cell.detail})"


_UNPRINTABLE = re.compile("[\\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_MARKDOWN = str.maketrans(
    {mark: "\\" + mark for mark in "\\`*_[]|~$#"}
    | {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
    # In a pull request, "@name" would notify someone.
    | {"@": "@&#8203;"}
)
_LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {"–": "--", "−": "$-$", "×": r"$\times$", "†": r"$^\dagger$", "‡": r"$^\ddagger$"}
)


def to_json(record: object) -> str:
    """A dataclass's public fields."""
    fields = {name: value for name, value in vars(record).items() if not name.startswith("_")}
    return json.dumps({"format": 1, **fields}, default=BaseModel.model_dump, indent=2, allow_nan=False) + "\n"


def to_csv(frame: pl.DataFrame) -> str:
    """Text that starts like a formula gets a leading apostrophe. Numbers stay numbers."""
    texts = pl.col(pl.String).str.replace(r"^([\t\r]|\s*[=+\-@＝＋－＠])", "'${1}")
    return frame.with_columns(texts).write_csv(quote_style="non_numeric")


def to_markdown(sections: Iterable[Section]) -> str:
    return _written(sections, _markdown, _markdown_table, ("## %s", "### %s", "**Warning:** %s"))


def to_latex(sections: Iterable[Section]) -> str:
    forms = (r"\subsection*{%s}", r"\subsubsection*{%s}", r"\textbf{Warning:} %s")
    return "% Needs \\usepackage{booktabs,graphicx}\n\n" + _written(sections, _latex, _latex_table, forms)


def _written(
    sections: Iterable[Section],
    escaped: Callable[[str], str],
    table: Callable[[Table], str],
    forms: tuple[str, str, str],
) -> str:
    parts, (title, heading, warning) = [], forms
    for section in sections:
        parts += [title % escaped(section.title), *(warning % escaped(each) for each in section.warnings)]
        for block in section.blocks:
            if isinstance(block, Table):
                parts.append(table(block))
            else:
                parts.append(escaped(block) if isinstance(block, str) else heading % escaped(block.heading))
    return "\n\n".join(parts) + "\n"


def _markdown(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text).translate(_MARKDOWN)


def _markdown_table(table: Table) -> str:
    def cell(each: Cell) -> str:
        text = f"**{_markdown(each.text)}**" if each.bold else _markdown(each.text)
        return f"{text} ({_markdown(each.detail)})" if each.detail else text

    rule = ["---"] * table.labels + ["---:"] * (len(table.header) - table.labels)
    rows = [map(_markdown, table.header), rule, *(map(cell, row) for row in table.rows)]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join([lines, *map(_markdown, table.notes)])


def _latex(text: str) -> str:
    escaped = _UNPRINTABLE.sub(" ", text).translate(_LATEX)
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", escaped)


def _latex_table(table: Table) -> str:
    def cell(each: Cell) -> str:
        text = rf"\textbf{{{_latex(each.text)}}}" if each.bold else _latex(each.text)
        if not each.detail:
            return text
        detail = rf"{{\scriptsize ({_latex(each.detail)})}}"
        stacked = rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{text}\\{detail}\end{{tabular}}"
        return stacked if table.stacked else f"{text} {detail}"

    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    lines = [
        r"\begin{center}\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        " & ".join(map(_latex, table.header)) + r" \\",
        r"\midrule",
        *(" & ".join(map(cell, row)) + r" \\" for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}}\end{center}",
        *(rf"{{\footnotesize {_latex(note)}\par}}" for note in table.notes),
    ]
    return "\n".join(lines)
