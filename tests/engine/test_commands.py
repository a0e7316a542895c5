from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from plain_model import PlainModel, row

TABLE = 'id,text,start,end\n007,I left Ghana.,7,12\n008,"Far, far from New Guinea",14,24\n'
ROWS = [row("I left Ghana.", "Ghana"), row("Far, far from New Guinea", "New Guinea")]


@pytest.fixture
def model(tiny_model):
    return tiny_model("bert")


def test_embed(cli, model):
    Path("in.csv").write_text(TABLE)
    done = cli("embed", model, "in.csv", "-o", "out.parquet", "--layers", "-2,-1")
    assert (done.status, done.out[:15]) == (0, "Embedded 2 rows")
    table = pq.read_table("out.parquet").to_pydict()
    assert (table["id"], table["start"]) == (["007", "008"], [7, 14])
    expected = [PlainModel(model).vector(sentence, [-2, -1]) for sentence in ROWS]
    np.testing.assert_allclose(table["vector"], expected, atol=1e-4)


def test_embed_takes_a_sentence_a_line(cli, model):
    Path("in.txt").write_text("I left Ghana.\nFar, far from New Guinea\n")
    assert cli("embed", model, "in.txt", "-o", "out.parquet").status == 0
    assert pq.read_table("out.parquet")["text"].to_pylist() == [r["text"] for r in ROWS]


def test_predict(cli, model):
    Path("in.csv").write_text(TABLE)
    assert cli("predict", model, "in.csv", "-o", "out.parquet", "--precision", "fp32").status == 0
    found = pq.read_table("out.parquet").drop_columns("id").to_pylist()
    assert found == [pytest.approx(r | PlainModel(model).predict(r), abs=1e-4) for r in ROWS]


def test_rank(cli, model):
    Path("names.txt").write_text("Peru\nChad\nNew Guinea\n")
    options = ["--entities", "names.txt", "--top", 1, "-o", "out.parquet"]
    done = cli("rank", model, "I left COUNTRY.", *options)
    ranks = pq.read_table("out.parquet").sort_by("rank").to_pydict()
    assert (ranks["rank"], ranks["prompt"]) == ([1, 2, 3], ["I left COUNTRY."] * 3)
    assert [name in done.out for name in ranks["candidate"]] == [True, False, False]


def test_faults_are_found_before_the_model_is_loaded_and_nothing_is_lost(cli):
    Path("in.csv").write_text(TABLE + "009,Peru,0,40\n")
    Path("out.csv").write_text("earlier")
    for arguments, message in [
        (["in.csv", "-o", "out.csv"], "in.csv, line 4: 0..40 is no span"),
        (["in.csv", "-o", "in.csv"], "would replace its own input"),
        (["absent.csv", "-o", "out.csv"], "absent.csv: no such file"),
    ]:
        done = cli("predict", "/no/such/model", *arguments)
        assert (done.status, done.err.count("\n")) == (2, 1)
        assert message in done.err
    assert Path("out.csv").read_text() == "earlier"
