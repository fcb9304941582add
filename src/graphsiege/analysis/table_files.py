"""A table as plain text, CSV, Markdown and LaTeX."""

import re
import textwrap
from pathlib import Path

from graphsiege.analysis.tables import Table
from graphsiege.store.atomic import write_text
from graphsiege.store.spreadsheet import write_csv

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    # A bracket at the start of a row would be read as an argument of the line break before it.
    **{
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "±": r"$\pm$",
        "\n": " ",
    },
}


def latex_text(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


def markdown_text(text: str) -> str:
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace("\n", " ")
    # An underscore inside a word, or a bracket without an address behind it, means nothing in Markdown.
    return re.sub(r"[\\`*|$~]|(?<!\w)_|_(?!\w)|(?<=\])[(:]", lambda match: "\\" + match[0], text)


def table_text(table: Table) -> str:
    rows = table.text_rows("*{}")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in rows]
    return "\n".join([table.title, *lines, textwrap.fill(table.caption.replace("Bold:", "*:"), 110)])


def markdown(table: Table) -> str:
    header, *rows = table.text_rows("**{}**", markdown_text)
    lines = [f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows)]
    return "\n".join([f"**{markdown_text(table.title)}**", "", *lines, "", markdown_text(table.caption), ""])


def latex(table: Table) -> str:
    header, *rows = (" & ".join(cells) + r" \\" for cells in table.text_rows(r"\textbf{{{}}}", latex_text))
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{latex_text(f'{table.title}. {table.caption}')}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'c' * len(table.columns)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def write_table(table: Table, folder: Path) -> None:
    write_text(folder / f"{table.name}.md", markdown(table))
    write_text(folder / f"{table.name}.tex", latex(table))
    header = [table.corner, "column", "status", "mean", "std", "n", "varied", "beyond_noise", "note", "paper"]
    rows = (
        [
            label,
            column,
            c.status,
            c.mean if c.values else None,
            c.spread,
            len(c.values),
            c.varied,
            c.bold,
            c.note,
            c.paper,
        ]
        for label, cells in table.body.items()
        for column, c in zip(table.columns, cells, strict=True)
    )
    write_csv(folder / f"{table.name}.csv", header, rows)
