import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import stats

import repcore
from repcore import InputError, Transform, WordVectors, load_vectors
from repcore.lexicon.contrasts import Contrast
from repcore.stereotypes.scores import scorers
from repcore.stereotypes.treatments import split_pairs


def keyed(table, *columns):
    return {tuple(row[column] for column in columns): row for row in table.to_pylist()}


@pytest.fixture
def german(tmp_path):
    words = [
        "er",
        "sie",
        "Mann",
        "Frau",
        "Arzt",
        "Koch",
        "Lehrer",
        "Ärzte",
        "warm",
        "kalt",
        "nett",
        "böse",
        "Mango",
        "und",
    ]
    matrix = np.random.default_rng(0).normal(size=(len(words), 6))
    WordVectors(words, matrix).save(tmp_path / "de.vec")
    (tmp_path / "Geschlecht.csv").write_text("er,sie\nMann,Frau\nKönig,Königin\n", "utf-8")
    (tmp_path / "Berufe.txt").write_text("Arzt\nKoch\nLehrer\n")


def test_bias_writes_every_score_with_its_coverage(cli, planted_file, benchmarks, tmp_path):
    outcome = cli("bias", planted_file, "--benchmark", benchmarks, "-o", "out")
    assert outcome.status == 0
    scores = keyed(pq.read_table(tmp_path / "out" / "scores.parquet"), "score", "subject")
    assert len(scores) == 4 + 4 + 3 + 4 + 4 + 4 + 4 + 3 + 10 + 2 + 1
    assert all(row["value"] is not None for row in scores.values())
    assert scores["similarity", "jobs"]["value"] == pytest.approx(1)
    assert "United States" in scores["gap", "nationality"]["dropped"]
    assert scores["gap", "nationality"]["coverage"] < scores["gap", "age"]["coverage"] == 1
    assert "The stereotype gap is widest" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_english_lists_on_german_vectors_are_an_error(cli, german, tmp_path):
    for command in ("bias", "compare", "debias"):
        outcome = cli(command, "de.vec", "-o", "out.txt")
        assert outcome.status == 2
        assert " of its " in outcome.err
        assert "language" in outcome.err
    assert not (tmp_path / "out.txt").exists()


def test_lists_in_another_language(cli, german, tmp_path):
    lists = ("--groups", "Geschlecht.csv", "--professions", "Berufe.txt")
    assert cli("bias", "de.vec", *lists, "-o", "out").status == 0
    scores = keyed(pq.read_table(tmp_path / "out" / "scores.parquet"), "score", "subject")
    assert scores["ect", "Geschlecht"]["value"] is not None
    assert scores["ect", "Geschlecht"]["dropped"] == ["König/Königin"]
    assert scores["ect", "gender"]["value"] is None
    assert "accepted forms" in scores["eqt", "Geschlecht"]["note"]


def test_an_axis_of_ones_own_needs_no_other_list(cli, german, tmp_path, caplog):
    outcome = cli("debias", "de.vec", "--axis", "Geschlecht.csv", "-o", "out.bin")
    assert outcome.status == 0
    assert "No bias could be scored" in outcome.out
    assert "dropped for a missing word: König/Königin" in caplog.text
    assert np.linalg.matrix_rank(load_vectors(tmp_path / "out.bin").matrix, 1e-4) == 5


def test_a_group_that_was_asked_for_must_be_scored(planted):
    with pytest.raises(InputError, match="faith: only 0 of its 1 pairs"):
        repcore.bias(planted, groups={"faith": [("zzz", "yyy")]}, benchmarks=[])


def test_users_text_stays_text(planted):
    result = repcore.bias(planted, groups={"<script>[red]": [("he", "she")]}, benchmarks=[])
    assert "<script>[red]" in repr(result)
    assert "<script>[red]" not in result.report().html()


def test_the_default_removes_a_planted_stereotype(planted, benchmarks):
    result = repcore.debias(planted, benchmarks=benchmarks)
    gaps = [row for row in result.scores.to_pylist() if row["score"] == "gap"]
    assert sum(row["after"] for row in gaps) < 0.25 * sum(row["before"] for row in gaps)
    assert {row["change"] for row in gaps} == {"better"}
    assert result.transform.apply(planted) == result.vectors


def test_the_default_refuses_to_remove_most_dimensions_or_nothing(planted):
    with pytest.raises(InputError, match="would remove 4 of its 5 dimensions"):
        repcore.debias((planted.words, planted.matrix[:, :5]), method="lp", benchmarks=[])
    with pytest.raises(InputError, match="would remove 2 of its 3 dimensions"):
        repcore.debias((planted.words, planted.matrix[:, :3]), benchmarks=[])
    with pytest.raises(InputError, match="fitting: give at least one list"):
        repcore.word_lists(fitting=[])


def test_the_default_says_how_much_of_its_lists_it_found(planted, caplog):
    missing = repcore.word_lists().fitting["warmth"].first[0]
    repcore.debias(planted._select(set(planted) - {missing}), benchmarks=[], permutations=0)
    assert "warmth: the axis is fitted on" in caplog.text
    assert f"dropped for a missing word: {missing}" in caplog.text


@pytest.mark.parametrize("method", ["lp", "pp", "sub", "hd", "inlp", "leace", "sentence"])
def test_the_scores_after_are_those_of_the_written_file(planted_file, benchmarks, tmp_path, method):
    output = tmp_path / "out.parquet"
    result = repcore.debias(planted_file, method=method, output=output, benchmarks=benchmarks)
    for column, source in (("before", planted_file), ("after", output)):
        alone = repcore.bias(source, benchmarks=benchmarks).scores.to_pylist()
        for row, expected in zip(result.scores.to_pylist(), alone, strict=True):
            # The neighbour test asks how words leaned before, which the new file cannot tell.
            if (row["score"], column) != ("neighbors", "after"):
                assert row[column] == pytest.approx(expected["value"], abs=1e-3)


def test_debias_shows_what_got_worse(cli, planted_file, benchmarks):
    outcome = cli(
        "debias", planted_file, "--method", "pp", "--benchmark", benchmarks, "-o", "v.txt"
    )
    assert "Got worse:" in outcome.out
    assert "All words became more alike" in outcome.out


def test_words_that_were_fitted_on_are_left_out_of_the_gap(planted):
    warmth = repcore.word_lists().poles["warmth"]
    axis = list(zip(warmth.first[:5], warmth.second[:5], strict=True))
    fitted, other = (repcore.debias(planted, axes=a, benchmarks=[]) for a in (axis, "age"))
    assert fitted.scores["total"][0].as_py() == other.scores["total"][0].as_py() - 10


def test_a_saved_transform_can_be_applied_again(cli, planted_file, benchmarks, tmp_path):
    shared = ("debias", planted_file, "--benchmark", benchmarks)
    cli(*shared, "--method", "hd", "--save-transform", "t.json", "-o", "a.bin", "--report", "r")
    assert cli(*shared, "--transform", "t.json", "-o", "b.bin").status == 0
    assert (tmp_path / "a.bin").read_bytes() == (tmp_path / "b.bin").read_bytes()
    assert str(Transform.load(tmp_path / "t.json")) == "HD on gender"
    assert (tmp_path / "r" / "report.html").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "de.vec"], "would replace its own input"),
        (["-o", "out.csv"], "must end in .bin"),
        (["-o", "out.bin", "--axis", "gendr"], "gendr: no such file, and none of the axes"),
        (["-o", "out.bin", "--save-transform", "out.bin"], "two outputs"),
        (["-o", "out.bin", "--transform", "de.vec"], "not as `repcore debias` wrote it"),
        (["-o", "out.bin", "--axis", "Geschlecht.csv", "--rank", "0"], "the rank must be"),
        (["-o", "out.bin", "--seed", "-1"], "the seed must be a whole number"),
        (
            ["-o", "out.bin", "--method", "x"],
            "is one of hd, sub, lp, pp, inlp, leace, sentence, not",
        ),
        (["-o", "out.bin", "--permutations", "-1"], "must be between 0 and"),
        (["-o", "out.bin", "--report", "out.bin"], "two outputs"),
        (["-o", "r/debias.json", "--report", "r"], "two outputs"),
    ],
)
def test_bad_arguments(cli, german, tmp_path, arguments, message):
    outcome = cli("debias", "de.vec", *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert not (tmp_path / "out.bin").exists()


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [
        pytest.param(
            "debias FILE -o out.bin --report r", "torch pandas scipy", marks=pytest.mark.slow
        ),
        ("debias --help", "numpy pyarrow"),
    ],
)
def test_what_is_never_imported(planted_file, tmp_path, arguments, heavy):
    words = [str(planted_file) if word == "FILE" else word for word in arguments.split()]
    command = [sys.executable, "-X", "importtime", "-m", "repcore", *words]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True)
    # An import that is refused is listed too, but none of its parts is.
    imported = [line.rpartition("|")[2].strip() for line in done.stderr.splitlines()]
    assert "repcore.cli.vectors" in imported
    assert not {name.partition(".")[0] for name in imported if "." in name} & {*heavy.split()}


def test_a_models_input_embeddings_serve(tmp_path):
    from transformers import BertConfig, BertForMaskedLM, BertTokenizer

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "he", "##s", "she", "nurse"]
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}
    model = BertForMaskedLM(BertConfig(vocab_size=len(tokens), intermediate_size=8, **sizes))
    model.save_pretrained(tmp_path)
    BertTokenizer(vocab={token: at for at, token in enumerate(tokens)}).save_pretrained(tmp_path)
    rows = model.get_input_embeddings().weight.detach().numpy()[[5, 7, 8]]
    assert load_vectors(tmp_path) == WordVectors(["he", "she", "nurse"], rows)
    assert load_vectors(tmp_path, limit=2).space.model == str(tmp_path)


@pytest.fixture(scope="module")
def compared(planted, benchmarks):
    return repcore.compare(planted, runs=4, benchmarks=benchmarks)


def test_real_axes_beat_their_controls_and_others_do_not(compared):
    verdicts = keyed(compared.verdicts, "treatment", "score")
    assert verdicts["LP on gender", "ect"]["beats"]
    assert verdicts["LP on warmth+competence", "gap"]["beats"]
    assert verdicts["default", "gap"]["beats"]
    assert not verdicts["Sub on warmth+competence", "ect"]["beats"]
    assert "These beat their controls on held-out ECT" in repr(compared)


def test_a_comparison_has_the_papers_columns_and_their_controls(compared, planted, benchmarks):
    scores = keyed(compared.scores, "treatment", "score", "subject", "held_out")
    for treatment in (
        "HD on gender",
        "PP on gender+race",
        "PP on gender+race+age",
        "shift on warmth+competence",
        "PP on race, random direction",
        "LP on random pairs ×2",
        "INLP on race",
        "SentenceDebias on gender",
        "default, shuffled words",
    ):
        for measure in (("ect", "age", True), ("eqt", "race", True), ("analogy", "plurals", False)):
            assert scores[(treatment, *measure)]["runs"] == 4
    for row in repcore.bias(planted, benchmarks=benchmarks).scores.to_pylist():
        if scorers()[row["score"]].compared:
            original = scores["original", row["score"], row["subject"], False]
            assert original["value"] == pytest.approx(row["value"])


def test_intervals_are_students(compared):
    key = ("LP on age", "ect", "age", True)
    columns = ("treatment", "score", "subject", "held_out")
    values = [r["value"] for r in compared.runs.to_pylist() if tuple(map(r.get, columns)) == key]
    row = keyed(compared.scores, *columns)[key]
    expected = stats.t.interval(0.95, 3, np.mean(values), stats.sem(values))
    assert (row["low"], row["high"]) == pytest.approx(expected)


@pytest.mark.slow
def test_the_seed_alone_decides_a_comparison(cli, compared, planted_file, benchmarks, tmp_path):
    arguments = ("--runs", 1, "--benchmark", benchmarks, "--threads", 1, "-o", "out")
    assert "One run gives no intervals" in cli("compare", planted_file, *arguments).out
    first_run = [row for row in compared.runs.to_pylist() if row["run"] == 0]
    assert pq.read_table(tmp_path / "out" / "runs.parquet").to_pylist() == first_run


@pytest.mark.parametrize(("pairs", "sampled"), [(22, 8), (12, 8), (8, 5), (3, 2)])
def test_a_sample_leaves_a_third_of_a_short_list(pairs, sampled):
    contrast = Contrast.of_pairs("x", [(f"a{n}", f"b{n}") for n in range(pairs)])
    sample, rest = split_pairs(contrast, np.random.default_rng(0))
    assert len(sample.pairs) == sampled
    assert sorted(sample.pairs + rest.pairs) == sorted(contrast.pairs)
