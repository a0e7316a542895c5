"""Every table that users bring, in every format, gives what its CSV gives."""

import csv
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from repcore import InputError
from repcore.engine.inputs import read_texts
from repcore.lexicon import contrasts
from repcore.lexicon.benchmarks import read_benchmark
from repcore.lexicon.entities import load_entities
from repcore.lexicon.templates import load_prompts, load_templates

PLACES = load_entities({"name": ["Togo"], "capital": ["Lomé"]})


def rows_of(path):
    [texts] = read_texts(path, hidden=True)
    return texts.texts.to_pylist(), texts.starts.tolist(), texts.ends.tolist()


# Each: its rows, its reader, and what that must give.
TABLES = {
    "entities": (
        [["name", "code", "gdp"], ["Korea, South", "KR", 1.5], ["Namibia", "NA", None]],
        lambda path: load_entities(path).table.to_pydict(),
        {"name": ["Korea, South", "Namibia"], "code": ["KR", "NA"], "gdp": [1.5, None]},
    ),
    "templates": (
        [["template"], ["Yes, {} won."], ["The cafe\u0301\u00a0in {}."]],
        lambda path: [(each.before, each.after) for each in load_templates(path, PLACES)],
        [("Yes, ", " won."), ("The café in ", ".")],
    ),
    "prompts": (
        [["prompt"], ["Yes, {capital} is in {}."]],
        lambda path: [(each.before, each.after) for each in load_prompts(path, PLACES)],
        [("Yes, {capital} is in ", ".")],
    ),
    "sentences": (
        [["text", "start", "end"], ['Yes, "Peru"; no.', 6, 10], ["São Tomé", 0, 8]],
        rows_of,
        (['Yes, "Peru"; no.', "São Tomé"], [6, 0], [10, 8]),
    ),
    "pairs": (
        [["first", "second"], ["he", "she"], ["frère", "sœur"]],
        lambda path: contrasts.read_contrasts(path, "")[0].pairs,
        [("he", "she"), ("frère", "sœur")],
    ),
    "poles": (
        [["dimension", "pole", "word"], ["warmth", "low", "cold"], ["warmth", "high", "kind"]],
        lambda path: contrasts.read_contrasts(path, ""),
        [contrasts.Contrast("warmth", ("kind",), ("cold",))],
    ),
    "professions": (
        [["profession", "accepted"], ["cook", "cooks|chef"], ["nurse", None]],
        contrasts.read_professions,
        {"cook": ("cooks", "chef"), "nurse": ()},
    ),
    "associations": (
        [["test", "role", "word"], *([1, role, role.lower()] for role in "XYAB")],
        contrasts.read_association_tests,
        [contrasts.AssociationTest("1", ("x",), ("y",), ("a",), ("b",))],
    ),
    "words": ([["word"], ["aunt"], ["null"]], contrasts.read_words, ("aunt", "null")),
    "ratings": (
        [["word1", "word2", "score"], ["cat", "tiger", 7.35], ["old", "new", 2]],
        lambda path: [*zip(read_benchmark(path).items, read_benchmark(path).ratings, strict=True)],
        [(("cat", "tiger"), 7.35), (("old", "new"), 2)],
    ),
    "analogies": (
        [["word1", "word2", "word3", "word4"], ["Paris", "France", "Port Louis", "Mauritius"]],
        lambda path: read_benchmark(path).items,
        (("Paris", "France", "Port Louis", "Mauritius"),),
    ),
}


def save(rows, path):
    records = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    elif path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, records)), "utf-8")
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", newline="", encoding="utf-8-sig") as file:
            csv.writer(file, delimiter="," if path.suffix == ".csv" else "\t").writerows(rows)
    return path


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx", "parquet", "jsonl"])
@pytest.mark.parametrize("kind", TABLES)
def test_each_table_in_each_format(tmp_path, kind, ending):
    (header, *rows), read, expected = TABLES[kind]
    path = save([[name.title() for name in header], *rows], tmp_path / f"table.{ending}")
    assert read(path) == expected


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx"])
@pytest.mark.parametrize("kind", ["pairs", "ratings", "analogies", "words", "templates"])
def test_without_a_header(tmp_path, kind, ending):
    (_, *rows), read, expected = TABLES[kind]
    assert read(save(rows, tmp_path / f"table.{ending}")) == expected


def test_a_first_pair_without_a_rating_is_no_header(tmp_path):
    (tmp_path / "sim.csv").write_text("cat,tiger,NaN\nold,new,2\n")
    with pytest.raises(InputError, match="line 1: 'score' is empty"):
        read_benchmark(tmp_path / "sim.csv")


def test_a_template_of_any_length_is_refused():
    with pytest.raises(InputError, match="item 2: the template is over 10,000 characters"):
        load_templates(["In {}.", "a " * 5000 + "{}"], PLACES)


def test_poles_that_lack_a_column_are_no_pairs(tmp_path):
    (tmp_path / "poles.csv").write_text("dimension,word\nwarmth,kind\nwarmth,cold\n")
    with pytest.raises(InputError, match=r"line 1: .* a column 'pole' or 'group'"):
        contrasts.read_contrasts(tmp_path / "poles.csv", "")


def test_a_label_in_another_case_is_no_further_group():
    table = {"group": ["young", "Young", "elderly"], "word": ["teen", "kid", "elder"]}
    expected = contrasts.Contrast("age", ("teen", "kid"), ("elder",))
    assert contrasts.read_contrasts(table, "age") == [expected]
