"""A report as one HTML file that opens offline."""

import base64
import gzip
import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from repcore.errors import RepcoreError
from repcore.report.blocks import Block, Chart, Table, formatted
from repcore.report.latex import as_latex
from repcore.report.markdown import as_markdown, markdown
from repcore.storage.outputs import PathLike, whole_file

_ASSETS = Path(__file__).with_name("assets")


@dataclass(frozen=True)
class Section:
    """A `folded` section opens on a click."""

    title: str
    blocks: Sequence[Block]
    folded: bool = False


@dataclass(frozen=True, repr=False)
class Page:
    """The `figure` stands beside the findings, and the `overview` below them, before the menu."""

    title: str
    subtitle: str = ""
    findings: Sequence[str] = ()
    sections: Sequence[Section] = ()
    figure: Block | None = None
    overview: Sequence[Section] = ()

    def html(self, *, packed: bool = False) -> str:
        """A `packed` page is half the size, and draws its charts a moment after it has loaded."""
        from jinja2 import Environment, FileSystemLoader, StrictUndefined

        environment = Environment(
            loader=FileSystemLoader(_ASSETS), autoescape=True, undefined=StrictUndefined
        )
        environment.trim_blocks = environment.lstrip_blocks = True
        environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
        environment.filters.update(formatted=formatted, kind=lambda block: type(block).__name__)
        environment.filters.update(markdown=as_markdown, latex=as_latex)
        sections = [section for section in self.sections if section.blocks]
        blocks = [self.figure, *(b for each in (*self.overview, *sections) for b in each.blocks)]
        has_charts = any(isinstance(block, Chart) for block in blocks)
        plotly = (_packed_plotly if packed else _plotly_script)() if has_charts else ""
        return environment.get_template("page.html").render(
            page=self, sections=sections, plotly=plotly, packed=packed
        )

    def markdown(self) -> str:
        """Its tables, under their sections' titles."""
        return "\n".join(markdown(title, *tables) for title, tables in self._tables())

    def latex(self) -> str:
        """Its tables, which need the packages booktabs and longtable."""
        return "".join(f"{as_latex(each)}\n\n" for _, tables in self._tables() for each in tables)

    def _tables(self) -> Iterator[tuple[str, list[Table]]]:
        for section in (*self.overview, *self.sections):
            if tables := [block for block in section.blocks if isinstance(block, Table)]:
                yield section.title, tables

    def save(self, path: PathLike) -> None:
        with whole_file(path) as staged:
            staged.write_text(self.html(), encoding="utf-8", errors="backslashreplace")

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles and scripts apart from the notebook's."""
        document = html.escape(self.html(packed=True))
        return (
            f'<iframe title="{html.escape(self.title)}" sandbox="allow-scripts allow-downloads" '
            f'style="width:100%;height:720px;border:0" srcdoc="{document}"></iframe>'
        )


@cache
def _packed_plotly() -> str:
    """A notebook stores this once for each result that it shows."""
    return base64.b64encode(gzip.compress(_plotly_script().encode(), 6, mtime=0)).decode()


def _plotly_script() -> str:
    """Read from Plotly's package without importing it."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise RepcoreError("a report with charts needs `pip install plotly`")
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text("utf-8")
