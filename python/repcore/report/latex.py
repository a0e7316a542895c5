"""Tables as LaTeX, for the packages booktabs and longtable. Nothing in them is read as markup."""

from repcore.progress import printable
from repcore.report.blocks import Table

_ROWS_OF_A_PAGE = 40
_ESCAPES = str.maketrans(
    {special: f"\\{special}" for special in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\xa0": "~"}
    # After a row's end, these would be read as its options.
    | {"[": "{[}", "*": "{*}"}
    # pdfLaTeX has no glyph for these outside mathematics.
    | {"−": "$-$", "≥": r"$\geq$", "η": r"$\eta$", "₁": "$_1$", "₀": "$_0$"}
)


def as_latex(table: Table) -> str:
    if not (columns := table.columns()):
        return ""
    sides = "".join("r" if column.numbers else "l" for column in columns)
    head, *rows = (
        " & ".join(map(_escaped, cells)) + r" \\"
        for cells in zip(*([column.label, *column.cells] for column in columns), strict=True)
    )
    caption = [rf"\caption{{{_escaped(table.caption)}}}"] if table.caption else []
    if len(rows) > _ROWS_OF_A_PAGE:
        top = [rf"\begin{{longtable}}{{{sides}}}", *(rf"{line} \\" for line in caption)]
        middle, bottom = r"\midrule \endhead", [r"\end{longtable}"]
    else:
        top = [r"\begin{table}", r"\centering", *caption, rf"\begin{{tabular}}{{{sides}}}"]
        middle, bottom = r"\midrule", [r"\end{tabular}", r"\end{table}"]
    return "\n".join([*top, r"\toprule", head, middle, *rows, r"\bottomrule", *bottom])


def _escaped(text: str) -> str:
    return printable(text).translate(_ESCAPES)
