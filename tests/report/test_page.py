import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import plotly.graph_objects as go
import pyarrow as pa
import pytest

from repcore.report import charts, terminal
from repcore.report.blocks import Command, Dot, Example, Examples, Facts, Findings, Map, Note, Table
from repcore.report.charts import Series
from repcore.report.latex import as_latex
from repcore.report.page import Page, Section

NAME = '</script><script>document.title="run"</script><a href="x">%{y}&amp;'
NAN = float("nan")


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def all_charts(name):
    series = [Series(name, [1, NAN], [0.5, None], [2, None]), Series("b", [2, 3])]
    fit = ([1, 10], [1, 2], [0, 1], [2, 3])
    return [
        charts.scatter([1, 10], [1, 2], [name, "b"], [name, None], fit, True, x_title=name),
        charts.bars([name, "b"], series, y_format=".0%"),
        charts.points([name, "b"], series),
        charts.lines([name, "b"], series),
        charts.sideways(charts.points([name, "b"], series)),
    ]


def test_users_text_stays_text():
    blocks = [NAME, Note(NAME), Facts({NAME: NAME}), Table([{NAME: NAME}], NAME)]
    parsed = Parsed(Page(NAME, NAME, [NAME], [Section(NAME, blocks)]).html())
    tags = [tag for tag, _ in parsed.tags]
    assert (tags.count("script"), tags.count("a")) == (2, 0)
    assert parsed.texts.count(NAME) == 12


def test_it_stays_text_on_the_first_screen_too():
    drawn = Map(NAME, (9, 9), "M0,0Z", [Dot(1, 1, NAME, 0, NAME)], [(NAME, "#fff")], NAME)
    blocks = [Examples([Example(NAME, NAME, NAME, NAME, NAME)]), Command(NAME, NAME)]
    tags = [
        t for t, _ in Parsed(Page("", figure=drawn, overview=[Section("", blocks)]).html()).tags
    ]
    assert (tags.count("script"), tags.count("a"), tags.count("circle")) == (1, 0, 1)


def test_it_stays_text_in_latex():
    rows = [{"a_b": r"[\input{x}] 5% & $", "n": -1.5}]
    lines = as_latex(Table(rows, "#1")).splitlines()
    assert lines[2:4] == [r"\caption{\#1}", r"\begin{tabular}{lr}"]
    assert lines[7] == r"{[}\textbackslash{}input\{x\}] 5\% \& \$ & -1.500 \\"
    assert as_latex(Table(rows * 99)).startswith(r"\begin{longtable}")


def test_a_page_is_one_offline_file(tmp_path):
    Page("é", sections=[Section("Charts", all_charts("a"))]).save(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text("utf-8")
    assert len(re.findall(r"\* plotly\.js v", text)) == 1
    assert not any({"src", "href"} & attributes.keys() for _, attributes in Parsed(text).tags)
    assert len(Page("No charts").html()) < 20_000


def test_a_notebook_gets_the_page_in_a_frame():
    page = Page(NAME, findings=["one"])
    [(tag, attributes)] = Parsed(page._repr_html_()).tags
    assert (tag, attributes["srcdoc"]) == ("iframe", page.html())
    drawn = Page(NAME, sections=[Section("All", all_charts(NAME))])
    assert len(drawn._repr_html_()) < len(drawn.html()) / 2


def test_figures_follow_plotlys_schema_and_escape_its_markup():
    for chart in all_charts(NAME):
        go.Figure(chart.figure)
        text = json.dumps(chart.figure, allow_nan=False)
        assert "<a" not in text
        assert "%{y}&" not in text


def test_a_scatter_leaves_out_what_it_cannot_place():
    chart = charts.scatter(pa.array([0, 1, None, 100]), [1, 2, 3, NAN], "abcd", log_x=True)
    assert [trace["text"] for trace in chart.figure["data"]] == [["b"]]
    assert charts.scatter([], [], []).figure["data"] == []


def test_intervals_become_distances():
    bar = charts.bars(["a"], [Series("s", [3], [1], [7])]).figure["data"][0]["error_y"]
    assert (bar["arrayminus"], bar["array"]) == ([2], [4])


def test_points_fill_their_axis():
    chart = charts.points("ab", [Series("norm", [20, 22], [19, None], [29, None])])
    assert chart.figure["layout"]["yaxis"]["range"] == [18, 30]


def test_cells():
    rows = [{"n": 1200, "x": 0.5, "p": 0.25, "near": ["a", "b"]}, {"x": NAN, "ok": True}]
    assert [column.cells for column in Table(rows, formats={"p": ".0%"}).columns()] == [
        ["1,200", "–"],
        ["0.500", "–"],
        ["25%", "–"],
        ["a, b", "–"],
        ["–", "yes"],
    ]


def test_a_terminal_obeys_nothing():
    name = "[red]:smile:\x1b[2J"
    blocks = [name, Note(name), Findings([name]), Facts({name: name}), Table([{name: name}], name)]
    text = terminal.render(*blocks)
    assert text.count("[red]:smile:\\x1b[2J") == 8
    assert "\x1b" not in text


def test_a_wide_table_keeps_its_digits(capsys):
    terminal.show(Table([{f"column_{index}": 123_456_789 for index in range(20)}]))
    assert capsys.readouterr().out.count("123,456,789") == 20


# Runs after the page's own script, as a reader would: sort downwards, filter, turn the page.
READER = """<script>
const first = () => document.querySelector("tbody td").textContent;
const seen = [];
document.querySelectorAll("th")[1].click();
seen.push(first());
document.querySelectorAll("th")[1].click();
seen.push(first());
document.querySelector(".next").click();
seen.push(first());
const filter = document.querySelector("input");
filter.value = "NAME 77";
filter.dispatchEvent(new Event("input"));
seen.push(first(), document.querySelector("output").value);
setInterval(() => {
  if (!window.Plotly || !document.querySelector("main")) return;
  dispatchEvent(new Event("beforeprint"));
  if (!document.querySelector(".legendtext")) return;
  const drawn = [".annotation-text", ".legendtext"].map((kind) =>
    [...document.querySelectorAll(kind)].map((text) => text.textContent));
  const links = document.querySelectorAll("svg a").length;
  document.body.textContent = JSON.stringify({ seen, drawn, links, title: document.title });
}, 500);
</script>"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
@pytest.mark.parametrize("packed", [False, True])
def test_in_a_browser(tmp_path, packed):
    rows = [{"name": f"náme {n}", "score": n or None} for n in range(10_000)]
    page = Page("quiet", sections=[Section("All", [Table(rows), *all_charts(NAME)])])
    (tmp_path / "page.html").write_text(page.html(packed=packed) + READER, "utf-8")
    options = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    options += ["--virtual-time-budget=5000", f"--user-data-dir={tmp_path / 'profile'}"]
    command = ["chromium", *options, (tmp_path / "page.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    result = json.loads(next(text for text in Parsed(dom).texts if text.startswith('{"seen"')))
    assert result["seen"] == ["náme 1", "náme 9999", "náme 9974", "náme 7799", "1–25 of 111"]
    assert all(NAME in texts for texts in result["drawn"])
    assert (result["links"], result["title"]) == (0, "quiet")
