"""A table that can be shown as text and saved as CSV or LaTeX."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

import pandas as pd

from fsmeta.formatting import MISSING_MARK, escape_formula, format_number, make_unique_name, sanitize_text

# pandas' `Styler.to_latex` escapes none of `[]*<>|`, which breaks compilation or prints the wrong glyph.
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After a line break, LaTeX would parse a leading [ or * as its option.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", MISSING_MARK: "--"}
)
_SIGNED_NUMBER = re.compile(r"[+-]\d+\.\d+")  # Needs math mode, or the minus sign is typeset as a hyphen.
_MAX_TABULAR_ROWS = 50


class Column(NamedTuple):
    key: str  # In the DataFrame, and so in the CSV file.
    title: str
    style: str = ""  # A number's format specification, or "p" for a p-value. Text has none.


METHOD = Column("method", "Method")
MODEL = Column("model", "Model")
DATASETS = Column("datasets", "Datasets", ",.0f")
P_HOLM = Column("p_holm", "p (Holm)", "p")
VERDICT = Column("verdict", "Verdict")
GAIN = [Column("gain", "Mean gain", "+z.4f"), Column("low", "95% from", "+z.4f"), Column("high", "to", "+z.4f")]
RANK = Column("rank", "Rank", ".2f")
RANK_INTERVAL = [Column("rank_low", "95% from", ".2f"), Column("rank_high", "to", ".2f")]
BEST_SELECTOR = [MODEL, Column("method", "Best selector"), Column("baseline", "All columns", ".4f")]


@dataclass(frozen=True, eq=False)
class Table:
    name: str  # The stem of its files.
    caption: str
    frame: pd.DataFrame
    columns: Sequence[Column]  # The displayed columns. The CSV file has every column of the frame, to ten digits.
    collapsed: bool = False  # Whether the HTML page initially hides the rows.

    def format_cells(self, missing_mark: str = MISSING_MARK) -> list[list[str]]:
        keys, _, styles = zip(*self.columns, strict=True)
        rows = zip(*(self.frame[key].tolist() for key in keys), strict=True)
        return [list(map(_format_cell, row, styles, repeat(missing_mark))) for row in rows]

    def to_latex(self, warning: str = "") -> str:
        """Return a booktabs table to `\\input`. `warning` is a row of the table, so it survives any caption."""
        is_long = len(self.frame) > _MAX_TABULAR_ROWS
        environment = "longtable" if is_long else "tabular"
        alignment = "".join("r" if column.style else "l" for column in self.columns)
        lines = [
            f"% {sanitize_text(self.caption)}",
            f"% Needs \\usepackage{{booktabs{',longtable' * is_long}}}",
            f"\\begin{{{environment}}}{{{alignment}}}",
            *[f"\\multicolumn{{{len(alignment)}}}{{l}}{{\\emph{{{_escape_latex(warning)}}}}} \\\\"] * bool(warning),
            r"\toprule",
            " & ".join(_escape_latex(sanitize_text(column.title)) for column in self.columns) + r" \\",
            r"\midrule",
            *[r"\endhead"] * is_long,
            *(" & ".join(map(_escape_latex, row)) + r" \\" for row in self.format_cells()),
            r"\bottomrule",
            f"\\end{{{environment}}}",
        ]
        return "\n".join(lines) + "\n"


def make_file_stems(labels: Iterable[str]) -> dict[str, str]:
    """Return a distinct part of a file name for each label: letters, digits and single hyphens."""
    stems: dict[str, str] = {}
    for label in labels:
        stem = re.sub("[^a-z0-9]+", "-", label.lower())[:40].strip("-") or "unnamed"
        stems[label] = make_unique_name(stem, stems.values())
    return stems


def to_csv(frame: pd.DataFrame, warning: str = "") -> str:
    """Return `frame` as CSV with spreadsheet formulas escaped. `warning` becomes the last column."""
    escaped = frame.rename(columns=_escape_text)
    for name in escaped.columns[[not pd.api.types.is_numeric_dtype(dtype) for dtype in escaped.dtypes]]:
        escaped[name] = escaped[name].map({value: _escape_text(value) for value in escaped[name].dropna().unique()})
    if warning:
        escaped.insert(escaped.shape[1], "warning", warning, allow_duplicates=True)
    return escaped.to_csv(index=False, lineterminator="\n", float_format="%.10g")


def _escape_text(value: object) -> str:
    return escape_formula(sanitize_text(value))


def _format_cell(value: Any, style: str, missing_mark: str) -> str:
    if pd.isna(value):
        return missing_mark
    if isinstance(value, bool):
        return "yes" if value else ""
    return format_number(value, style) if style else sanitize_text(value)


def _escape_latex(text: str) -> str:
    return f"${text}$" if _SIGNED_NUMBER.fullmatch(text) else text.translate(_LATEX_ESCAPES)
