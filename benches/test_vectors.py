"""Word vectors beside gensim, pyarrow, NumPy and WEFE, on lg35.bin in REPCORE_TEST_VECTORS.

The slow peers get a slice of the job. `scale` in a result's name is the factor to the whole.
WEFE pins an old NumPy, so install it with --no-deps; its rows are skipped without it.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pyarrow.csv
import pytest
from measured import measured

import repcore
from repcore.lexicon.benchmarks import read_benchmark
from repcore.lexicon.contrasts import Contrast, read_contrasts
from repcore.stereotypes.axes import Target
from repcore.stereotypes.coverage import look_up
from repcore.stereotypes.debiasers import debiaser_named
from repcore.stereotypes.scores import eqt
from repcore.stereotypes.scores.base import ScoreInputs
from repcore.stereotypes.scores.weat import weat
from repcore.vectors.analogy import CANDIDATES, solve_analogies

gensim_models = pytest.importorskip("gensim.models")


def solved(vectors, questions):
    return solve_analogies(vectors, questions, [repcore.Transform()], None)[0]


def part(fraction):
    """Runs a benchmark for repcore, and for a peer that does one part in `fraction` of the job."""
    return pytest.mark.parametrize("tool", ["repcore", f"peer-scale{fraction}"])


@pytest.fixture(scope="module")
def file():
    path = Path(os.environ.get("REPCORE_TEST_VECTORS", "")) / "lg35.bin"
    if not path.is_file():
        pytest.skip("REPCORE_TEST_VECTORS names no folder with lg35.bin")
    return path


@pytest.fixture(scope="module")
def vectors(file):
    return repcore.load_vectors(file)


@pytest.fixture(scope="module")
def keyed(vectors):
    keyed = vectors.to_gensim()
    keyed.fill_norms()
    return keyed


@pytest.fixture(scope="module")
def lists(data):
    words = data / "words"
    return repcore.word_lists(
        groups={name: words / f"pairs_{name}.csv" for name in ("gender", "race", "age")},
        professions=words / "eqt_accept.csv",
        definitional=words / "bolukbasi_definitional.csv",
        equalize=words / "bolukbasi_equalize.csv",
        gendered=words / "bolukbasi_specific_seed.txt",
    )


@pytest.fixture(scope="module")
def wefe_model(keyed):
    return pytest.importorskip("wefe.word_embedding_model").WordEmbeddingModel(keyed, "lg35")


@pytest.mark.parametrize("tool", ["repcore", "pyarrow"])
def test_read_text(measure, vectors, scratch, tool):
    if not (path := scratch / "lg35.txt").exists():
        vectors.save(path)

    def with_pyarrow():
        names = ["word", *map(str, range(vectors.dimension))]
        types = {**dict.fromkeys(names, pyarrow.float32()), "word": pyarrow.string()}
        table = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(skip_rows=1, column_names=names, block_size=16 << 20),
            pyarrow.csv.ParseOptions(delimiter=" ", quote_char=False),
            pyarrow.csv.ConvertOptions(column_types=types),
        )
        batches = table.drop_columns("word").to_batches()
        return np.concatenate([batch.to_tensor().to_numpy() for batch in batches])

    call = with_pyarrow if tool == "pyarrow" else lambda: repcore.load_vectors(path).matrix
    assert np.array_equal(measure("read text", call, rounds=2), vectors.matrix)


@pytest.mark.parametrize("tool", ["repcore", "gensim"])
def test_read_binary(measure, file, vectors, tool):
    calls = {
        "repcore": lambda: repcore.load_vectors(file).matrix,
        "gensim": lambda: (
            gensim_models.KeyedVectors.load_word2vec_format(file, binary=True).vectors
        ),
    }
    assert np.array_equal(measure("read binary", calls[tool], rounds=3), vectors.matrix)


def factored_numpy(matrix, questions, block=2048):
    queries, places = np.unique(questions, return_inverse=True)
    places = places.reshape(-1, 3)
    asked = matrix[queries] / np.linalg.norm(matrix[queries], axis=1, keepdims=True)
    best, answers = np.full(len(questions), -np.inf, np.float32), np.zeros(len(questions), int)
    for start in range(0, CANDIDATES, block):
        words = matrix[start : min(start + block, CANDIDATES)]
        cosines = asked @ (words / np.linalg.norm(words, axis=1, keepdims=True)).T
        for first in range(0, len(questions), 64):
            some = slice(first, first + 64)
            scores = cosines[places[some, 1]]
            scores -= cosines[places[some, 0]]
            scores += cosines[places[some, 2]]
            own = questions[some] - start
            inside = (own >= 0) & (own < len(words))
            scores[inside.nonzero()[0], own[inside]] = -np.inf
            found = scores.argmax(1)
            highest = scores[np.arange(len(found)), found]
            answers[some] = np.where(highest > best[some], found + start, answers[some])
            best[some] = np.maximum(highest, best[some])
    return answers


@pytest.mark.parametrize("tool", ["repcore", "numpy"])
def test_google_analogies(measure, vectors, data, tool):
    benchmark = read_benchmark(data / "benchmarks" / "analogy_google.txt")
    questions = look_up(vectors, benchmark.items, "google", among=CANDIDATES).rows[:, :3]
    ours = solved(vectors, questions)
    if tool == "repcore":
        answers = measure("Google analogies", lambda: solved(vectors, questions))
    else:
        answers = measure("Google analogies", lambda: factored_numpy(vectors.matrix, questions), 1)
    assert np.mean(answers == ours) >= 0.9999


@part(100)
def test_eqt(measure, vectors, keyed, lists, tool):
    pairs = [pair for name in ("gender", "race", "age") for pair in lists.groups[name].pairs]
    group = Contrast.of_pairs("all", pairs)
    inputs = ScoreInputs(vectors, lists, transforms=[repcore.Transform()])
    if tool == "repcore":
        assert 0 < measure("EQT", lambda: next(eqt.eqt(inputs, [group]))[0]).value < 1
        return
    questions = eqt.questions(inputs, group)[0].reshape(-1, 3)[::100]
    asked = [[vectors.words[row] for row in rows] for rows in questions]

    def loop():
        search = {"topn": 1, "restrict_vocab": CANDIDATES}
        return [keyed.most_similar([b, c], [a], **search)[0][0] for a, b, c in asked]

    ours = solved(vectors, questions)
    assert measure("EQT", loop, rounds=1) == [vectors.words[row] for row in ours]


@part(100)
def test_weat(measure, vectors, lists, request, tool):
    test, inputs = lists.weat[0], ScoreInputs(vectors, lists, permutations=10_000)
    if tool == "repcore":
        assert measure("WEAT 1", lambda: weat(inputs, test)).p_value < 0.001
        return
    model = request.getfixturevalue("wefe_model")
    from wefe.metrics import WEAT
    from wefe.query import Query

    x, y, a, b = map(list, test.sets)
    options = {"return_effect_size": True, "calculate_p_value": True, "p_value_iterations": 100}
    result = measure("WEAT 1", lambda: WEAT().run_query(Query([x, y], [a, b]), model, **options), 1)
    # WEFE divides by the population's deviation.
    score = weat(inputs, test)
    targets = sum(word in vectors for word in x + y)
    assert result["effect_size"] * (1 - 1 / targets) ** 0.5 == pytest.approx(score.value, abs=1e-3)


@pytest.mark.parametrize("tool", ["repcore", "wefe"])
def test_hard_debiasing(measure, vectors, lists, request, tool):
    def ours():
        targets = [Target.of(lists.definitional, lists)]
        return debiaser_named("hd").fit_all(vectors, targets).apply(vectors)

    if tool == "repcore":
        result = measure("hard debiasing", ours, rounds=9)
    else:
        model = request.getfixturevalue("wefe_model")
        from wefe.debias.hard_debias import HardDebias

        def theirs():
            pairs = ([list(pair) for pair in c.pairs] for c in (lists.definitional, lists.equalize))
            fitted = HardDebias(verbose=False).fit(model, *pairs)
            return fitted.transform(model, ignore=list(lists.gendered), copy=True)

        result = measure("hard debiasing", theirs, rounds=1)
    # WEFE centres each pair on its middle, which gives nearly the same direction.
    reference = ours()
    for word in ("nurse", "engineer", "king"):
        assert result[word] @ reference[word] / np.linalg.norm(result[word]) > 0.98


@pytest.mark.parametrize("tool", ["repcore", "numpy"])
@pytest.mark.parametrize("method", ["lp", "pp"])
def test_projection(measure, vectors, data, method, tool):
    pairs = read_contrasts(data / "words" / "pairs_gender.csv", "gender")
    transform, matrix = debiaser_named(method).fit_all(vectors, map(Target, pairs)), vectors.matrix
    axis, mean = transform.steps[0].basis[0], transform.steps[0].offset

    def with_numpy():
        along = matrix @ axis
        if method == "pp":
            rest = np.sqrt(np.einsum("ij,ij->i", matrix, matrix) - along**2)
            along -= (along - mean @ axis) / (rest + 1) ** 2
        result = np.outer(-along, axis)
        result += matrix
        return result if method == "lp" else np.add(result, mean, out=result)

    call = with_numpy if tool == "numpy" else lambda: transform.apply(matrix)
    result = measure(method.upper(), call, rounds=5)
    np.testing.assert_allclose(result[::997], transform.apply(matrix[::997]), atol=1e-4)


def test_debias_memory(measure, benchmark, file, vectors, tmp_path):
    imports = [sys.executable, "-c", "import faiss, repcore.cli, repcore.workflows.stereotypes"]
    command = [sys.executable, "-m", "repcore", "debias", file, "-o", tmp_path / "out.bin"]
    peak = measure("debias", lambda: measured(command), rounds=1).megabytes
    share = (peak - measured(imports).megabytes) / (vectors.matrix.nbytes / 1e6)
    benchmark.extra_info["peak over matrix"] = share
    print(f"\npeak {peak:.0f} MB: {share:.2f} × the matrix, plus the interpreter")
    assert share < 1.5


def test_whole_comparison(measure, vectors, lists, data):
    def compare():
        return repcore.compare(vectors, lists=lists, benchmarks=data / "benchmarks")

    verdicts = measure("compare", compare, rounds=1).verdicts.to_pylist()
    beats = {(row["treatment"], row["score"]): row["beats"] for row in verdicts}
    assert beats["LP on gender", "ect"]
    assert not beats["PP on warmth+competence", "ect"]
