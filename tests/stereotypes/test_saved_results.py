"""Results are saved and loaded whole, and touch no file that they did not write."""

import json
from pathlib import Path

import numpy as np
import pytest

import repcore
from repcore import InputError, Transform, WordVectors
from repcore.vectors.space import Space

SAVED = Path(__file__).parents[1] / "saved_by_0_2_0" / "transforms"
COMMANDS = {
    "bias": ["-o", "out"],
    "debias": ["-o", "new.bin", "--report", "out"],
    "compare": ["-o", "out", "--runs", 1],
}


@pytest.fixture(scope="module")
def results(planted, benchmarks):
    # Without these words, some scores are lacking.
    vectors = planted._select(set(planted) - set(repcore.word_lists().weat[0].x))
    options = {"benchmarks": benchmarks, "seed": np.int64(1)}
    return {
        "bias": repcore.bias(vectors, **options),
        "debias": repcore.debias(vectors, method="hd", **options),
        "compare": repcore.compare(vectors, runs=1, **options),
    }


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_result_loads_as_it_was_saved(results, tmp_path, command):
    result = results[command]
    loaded = type(result).load(result.save(tmp_path / "out"))
    assert "no WEAT 1" in repr(loaded)
    assert repr(loaded) == repr(result)
    assert loaded.report().html() == result.report().html()
    if command == "debias":
        assert (loaded.scores, loaded.facts) == (result.scores, result.facts)
        assert loaded.vectors == result.vectors
        assert loaded.transform.apply(result.vectors) == result.transform.apply(result.vectors)
    else:
        assert loaded == result


def test_a_report_has_the_transform_but_not_the_vectors(results, tmp_path):
    results["debias"].save(tmp_path)
    loaded = repcore.Debiased.load(results["debias"].save_report(tmp_path))
    assert str(loaded.transform) == "HD on gender"
    assert not (tmp_path / "debias.vectors.parquet").exists()
    with pytest.raises(InputError, match="a report holds no vectors"):
        loaded.save(tmp_path / "v.bin")


def test_the_ending_decides_what_is_saved(results, tmp_path):
    result = results["debias"]
    assert repcore.load_vectors(result.save(tmp_path / "v.bin")) == result.vectors
    assert repcore.load_vectors(result.save(tmp_path / "plain", "text")) == result.vectors
    assert str(Transform.load(result.save(tmp_path / "t.json"))) == "HD on gender"
    with pytest.raises(InputError, match=r"must end in \.bin"):
        result.save(tmp_path / "v.csv")


@pytest.mark.parametrize("name", ["report.html", "scores.parquet", "MANIFEST"])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_file_of_the_users_is_refused(results, cli, tmp_path, command, name):
    name = name.replace("MANIFEST", f"{command}.json")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("mine")
    before = contents(tmp_path)
    # That the vectors do not exist shows that the folder is checked before any work.
    outcome = cli(command, "absent.bin", *COMMANDS[command])
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert name in outcome.err
    for save in {"save", "save_report"}.intersection(dir(results[command])):
        with pytest.raises(InputError, match=f"{name}.*nothing is replaced"):
            getattr(results[command], save)(tmp_path / "out")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("command", "other"), [("bias", "debias"), ("debias", "compare"), ("compare", "bias")]
)
def test_only_a_result_of_the_same_kind_is_replaced(
    results, cli, planted_file, benchmarks, tmp_path, command, other
):
    folder = results[command].save(tmp_path / "out")
    (folder / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    assert f"no `repcore {other}` wrote it" in cli(other, planted_file, *COMMANDS[other]).err
    assert contents(tmp_path) == before
    assert cli(command, planted_file, "--benchmark", benchmarks, *COMMANDS[command]).status == 0
    assert type(results[command]).load(folder).facts["vectors"] == str(planted_file)
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_reports_own_transform_is_an_input(results, cli, planted_file, tmp_path):
    results["debias"].save_report(tmp_path / "out")
    given = ("--transform", "out/debias.transform.json")
    assert "its own input" in cli("debias", planted_file, *given, *COMMANDS["debias"]).err


@pytest.mark.parametrize("name", ["hard", "contextual"])
def test_a_transform_of_0_2_0_opens_whole(tmp_path, name):
    then = json.loads((SAVED / "applied.json").read_text())[name]
    transform = Transform.load(SAVED / f"{name}.json")
    moved = transform.apply(WordVectors(then["words"], then["before"]))
    np.testing.assert_allclose(moved.matrix, then["after"], atol=1e-6)
    assert isinstance(transform.space, Space) == (name == "contextual")
    transform.save(tmp_path / "again.json")
    again, stored = (
        json.loads(p.read_text()) for p in (tmp_path / "again.json", SAVED / f"{name}.json")
    )
    assert again == stored


@pytest.mark.parametrize(
    "given",
    [
        lambda file: {"benchmarks": [file]},
        lambda file: {"benchmarks": file.parent},
        lambda file: {"benchmarks": file.parent.glob("*.txt")},
        lambda file: {"groups": {"faith": str(file)}},
        lambda file: {"lists": repcore.word_lists(equalize=file)},
        lambda file: {"contextual": repcore.Context(templates=file)},
    ],
)
def test_debias_does_not_write_over_a_file_that_it_reads(planted, tmp_path, given):
    (file := tmp_path / "mine.txt").write_text("church\tmosque\npriest\timam\n")
    with pytest.raises(InputError, match="its own input"):
        repcore.debias(planted, output=file, **given(file))


@pytest.mark.parametrize("opened", [str, repcore.load_vectors])
def test_debiased_vectors_are_not_saved_over_their_original(planted, tmp_path, monkeypatch, opened):
    monkeypatch.chdir(tmp_path)
    planted.save("v.bin")
    result = repcore.debias(opened("v.bin"), benchmarks=[], permutations=0)
    before = contents(tmp_path)
    monkeypatch.chdir(tmp_path.parent)
    with pytest.raises(InputError, match="its own input"):
        result.save(tmp_path / "v.bin")
    assert contents(tmp_path) == before
