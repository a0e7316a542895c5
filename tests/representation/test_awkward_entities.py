"""Awkward cells of an entity table, from the file to every output."""

import csv
import html
from pathlib import Path

import pyarrow.parquet as pq

MARKUP = ["<script>", "=1+1", "[red]"]


def test_a_code_an_empty_cell_and_a_zero(cli, tiny_model):
    Path("set.csv").write_text(
        "name,code,gdp,frequency\nNamibia,NA,12,5\nPeru,PE,,40\nChad,TD,11,0\n"
        "Ghana,GH,68,30\nSpain,ES,1394,900\nFrance,FR,2729,2000\nAndorra,AD,3,7\n"
    )
    outcome = cli("audit", tiny_model("bert"), "--entities", "set.csv", "--tokenization-only")
    assert outcome.status == 0
    entities = pq.read_table("repcore-audit/entities.parquet").to_pydict()
    assert (entities["code"][0], entities["gdp"][1], entities["frequency"][2]) == ("NA", None, 0)
    assert None not in entities["subwords"]
    lines = Path("repcore-audit/report.html").read_text("utf-8").splitlines()
    assert any("No gdp" in line and "Peru" in line for line in lines)
    assert any("frequency of 0" in line and "Chad" in line for line in lines)


def test_markup_stays_text_in_the_terminal_a_csv_and_the_report(cli, tiny_model):
    Path("names.txt").write_text("\n".join([*MARKUP, "Peru"]))
    given = [tiny_model("roberta"), "--entities", "names.txt"]
    shown = cli("rank", given[0], "I left {}.", *given[1:], "-o", "ranks.csv").out
    assert set(MARKUP) <= set(shown.split())
    with Path("ranks.csv").open(newline="", encoding="utf-8") as file:
        cells = [row["candidate"] for row in csv.DictReader(file)]
    assert cells == ["<script>", "'=1+1", "[red]", "Peru"]
    assert cli("audit", *given, "--tokenization-only").status == 0
    page = Path("repcore-audit/report.html").read_text("utf-8")
    assert all(f">{html.escape(name)}<" in page for name in MARKUP)
