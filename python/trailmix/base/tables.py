"""Small tables for a terminal and for a notebook.

pandas' ``to_string`` and ``to_html`` set options of the whole process while they run, so from two
threads they can leave those changed for good.
"""

from html import escape

lazy import pandas as pd

from trailmix.base.printing import printable


def _rows(table: pd.DataFrame, float_format: str) -> list[list[str]]:
    """The headings, and then each row, as text."""
    rows = [tuple(table.columns), *table.itertuples(index=False)]
    return [
        [format(cell, float_format) if isinstance(cell, float) else printable(cell) for cell in row]
        for row in rows
    ]


def text_table(table: pd.DataFrame, left: int, float_format: str = ".3f") -> str:
    """The columns, of which the first ``left`` are set flush left and the others flush right."""
    rows = _rows(table, float_format)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{'<' if i < left else '>'}{width}" for i, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, formats, strict=True)) for row in rows)


def html_table(table: pd.DataFrame) -> str:
    """The index and the columns. The classes keep a notebook from reading ``$`` as mathematics."""
    headings, *rows = _rows(table.reset_index(), ".3f")
    body = "".join(_html_row("td", row) for row in rows)
    return (
        '<table class="dataframe tex2jax_ignore mathjax_ignore">'
        f"<thead>{_html_row('th', headings)}</thead><tbody>{body}</tbody></table>"
    )


def _html_row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
