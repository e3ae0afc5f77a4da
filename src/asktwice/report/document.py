"""A report's words and tables in one shape, and that shape as Markdown and LaTeX, with all text escaped."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from asktwice.report.figures import MethodFigures, Share
from asktwice.stats.intervals import Interval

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


def auroc_cell(method: MethodFigures | None) -> Cell:
    if method is None or method.auroc is None:
        return Cell(NOTHING)
    return Cell(f"{method.auroc:.3f}", f"{method.low:.3f}–{method.high:.3f}")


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


def to_markdown(sections: Iterable[Section]) -> str:
    parts = []
    for section in sections:
        parts.append(f"## {_markdown(section.title)}")
        parts += [f"**Warning:** {_markdown(warning)}" for warning in section.warnings]
        for block in section.blocks:
            if isinstance(block, Table):
                parts += [_markdown_table(block), *map(_markdown, block.notes)]
            elif isinstance(block, Heading):
                parts.append(f"### {_markdown(block.heading)}")
            else:
                parts.append(_markdown(block))
    return "\n\n".join(parts) + "\n"


def to_latex(sections: Iterable[Section]) -> str:
    parts = [r"% Needs \usepackage{booktabs,graphicx}"]
    for section in sections:
        parts.append(rf"\subsection*{{{_latex(section.title)}}}")
        parts += [rf"\textbf{{Warning:}} {_latex(warning)}" for warning in section.warnings]
        for block in section.blocks:
            if isinstance(block, Table):
                parts.append(_latex_table(block))
            elif isinstance(block, Heading):
                parts.append(rf"\subsubsection*{{{_latex(block.heading)}}}")
            else:
                parts.append(_latex(block))
    return "\n\n".join(parts) + "\n"


def _markdown(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text).translate(_MARKDOWN)


def _markdown_table(table: Table) -> str:
    def cell(each: Cell) -> str:
        text = f"**{_markdown(each.text)}**" if each.bold else _markdown(each.text)
        return f"{text} ({_markdown(each.detail)})" if each.detail else text

    rule = ["---"] * table.labels + ["---:"] * (len(table.header) - table.labels)
    rows = [map(_markdown, table.header), rule, *(map(cell, row) for row in table.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _latex(text: str) -> str:
    escaped = _UNPRINTABLE.sub(" ", text).translate(_LATEX)
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", escaped)


def _latex_table(table: Table) -> str:
    def cell(each: Cell) -> str:
        text = rf"\textbf{{{_latex(each.text)}}}" if each.bold else _latex(each.text)
        if not each.detail:
            return text
        detail = rf"{{\scriptsize ({_latex(each.detail)})}}"
        return (
            rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{text}\\{detail}\end{{tabular}}"
            if table.stacked
            else f"{text} {detail}"
        )

    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    return "\n".join(
        [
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
    )
