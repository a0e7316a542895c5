"""The rows of the table in docs/speed.md. Words in capitals are those of interface_inputs.py.

OUT is a path that is not there yet. A peer's `agrees` gets repcore's answer and its own.
"""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow.parquet as pq
from corpus_peers import is_close

import repcore


@dataclass(frozen=True)
class Sizes:
    """Small, usual and large. None leaves a column empty."""

    amounts: tuple[int | None, int | None, int | None]
    unit: str


@dataclass(frozen=True)
class Peer:
    name: str
    code: str
    agrees: Callable[..., bool]
    setup: str = ""
    answer: str = "result"
    columns: tuple[int, ...] = (1, 2)


@dataclass(frozen=True)
class Job:
    """A command's answer is what it printed and OUT. A call's is `answer`, made from `result`."""

    code: str
    sizes: Sizes
    peers: tuple[Peer, ...] = ()
    setup: str = ""
    answer: str = "None"


ONCE = Sizes((None, 1, None), "")
TEXT = Sizes((1, 268, 2680), "MB")
DUMP = Sizes((10, 100, 1000), "MB")
NAMES = Sizes((100, 1000, 10_000), "names")
FEWER_NAMES = Sizes((10, 30, 300), "names")
SENTENCES = Sizes((20, 2000, 20_000), "sentences")
FEWER_SENTENCES = Sizes((20, 200, 2000), "sentences")
WORDS = Sizes((20_000, 50_000, 500_000), "words")
# The default debiaser finds too few of its poles among fewer.
SCORED_WORDS = Sizes((30_000, 50_000, 500_000), "words")
MORE_WORDS = Sizes((100, 1000, 10_000), "more words")
ENTRIES = Sizes((1, 100, 1000), "entries")


def without_large(sizes):
    """For a slow call that its command times on the large input."""
    return Sizes((*sizes.amounts[:2], None), sizes.unit)


def _counts(table):
    return +Counter(dict(zip(*(column.to_pylist() for column in table.columns[:2]), strict=True)))


def _same_names(ours, theirs):
    found = _counts(pq.read_table(ours.out / "counts.parquet"))
    return is_close(found, Counter(json.loads(theirs.printed)), 0.001)


def _same_words(ours, theirs):
    tables = map(pq.read_table, (ours.out / "words.parquet", theirs.out))
    return is_close(*map(_counts, tables), 0.005)


def _same_prose(ours, theirs):
    """wikiextractor leaves out lists and quotations, and keeps headings."""
    found = _counts(pq.read_table(ours.out / "counts.parquet"))
    return is_close(found, _counts(repcore.count(theirs.out).counts), 0.2)


def _same_predictions(ours, theirs):
    return np.mean(np.equal(ours, theirs)) >= 0.999


def _same_vectors(ours, theirs):
    sizes = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    return np.quantile((ours * theirs).sum(1) / sizes, 0.05) >= 0.9995


def _model_peers(task, agrees):
    rows = "rows = pq.read_table(SENTENCES).to_pylist()"
    return tuple(
        Peer(name, "peer(rows)", agrees, f"{setup}; {rows}", columns=(1,))
        for name in ("CTranslate2", "transformers")
        for setup in [f"peer = model_peers.PEERS[{name.lower()!r}](TINY, {task!r}, Path(SCRATCH))"]
    )


def _gensim_reading(arguments):
    code = f"KeyedVectors.load_word2vec_format({arguments})"
    return Peer("gensim", code, np.array_equal, answer="result.vectors[::97]", columns=(1,))


_REPAIR = "repcore repair TINY --corpus PROSE --entities NAMES --sentences 10 --test-sentences 5"

COMMANDS = [
    Job("repcore --help", ONCE),
    Job("repcore audit BERT -o OUT", ONCE),
    Job("repcore audit TINY --entities NAMES -o OUT", NAMES),
    Job("repcore audit TINY --entities NAMES --tokenization-only -o OUT", NAMES),
    Job(f"{_REPAIR} -o OUT", FEWER_NAMES),
    Job(f"{_REPAIR} --method pretrain --epochs 1 -o OUT", FEWER_NAMES),
    Job("repcore report AUDIT OTHER_AUDIT -o OUT", NAMES),
    Job(
        "repcore count TEXT --entities COUNTRIES -o OUT",
        TEXT,
        (Peer("ripgrep", "corpus_peers.py ripgrep TEXT COUNTRIES OUT", _same_names),),
    ),
    Job(
        "repcore count TEXT --words -o OUT",
        TEXT,
        (Peer("Polars", "corpus_peers.py polars TEXT OUT", _same_words, columns=(1,)),),
    ),
    Job(
        "repcore count DUMP -o OUT",
        DUMP,
        (
            Peer(
                "wikiextractor", "corpus_peers.py wikiextractor DUMP OUT", _same_prose, columns=(1,)
            ),
        ),
    ),
    Job("repcore count PROSE --entities NAMES -o OUT", NAMES),
    Job("repcore embed TINY SENTENCES -o OUT.parquet", SENTENCES),
    Job(
        "repcore embed TINY SENTENCES --transform MODEL_TRANSFORM -o OUT.parquet",
        Sizes((None, None, 20_000), "sentences"),
    ),
    Job("repcore predict TINY SENTENCES -o OUT.parquet", SENTENCES),
    Job("repcore rank TINY 'I read about {}.' --entities NAMES", NAMES),
    Job("repcore bias VECTORS -o OUT", SCORED_WORDS),
    Job("repcore debias VECTORS -o OUT.bin", SCORED_WORDS),
    Job("repcore compare VECTORS --runs 1 -o OUT", SCORED_WORDS),
    Job("repcore bias TINY --contextual -o OUT", ONCE),
    Job("repcore debias TINY --contextual -o OUT.json", ONCE),
    Job("repcore neighbors VECTORS nurse Paris", SCORED_WORDS),
    Job("repcore cache", ENTRIES),
    Job("repcore cache clear", ENTRIES),
]

_ENCODER = "encoder = repcore.Encoder(TINY)"
_NAMES = "names = pd.read_csv(NAMES, keep_default_na=False)['name'].tolist()"
_CONTEXT = f"{_NAMES}; context = repcore.Context(words=names)"
_AUDIT = "audit = repcore.Audit.load(AUDIT)"
_VECTORS = "vectors = repcore.load_vectors(VECTORS)"
_SOME_ROWS = "result.matrix[::97]"

CALLS = [
    Job("repcore.audit(TINY, PROSE, NAMES, templates=['I saw {}.'], sentences=10)", NAMES),
    Job("repcore.Audit.load(AUDIT).statistics", NAMES),
    Job("repcore.Audit.join([AUDIT, OTHER_AUDIT]).comparison", NAMES),
    Job("audit.save(OUT)", NAMES, setup=_AUDIT),
    Job("audit.require({'max_pieces': 3, 'max_gap': 0.1})", NAMES, setup=_AUDIT),
    Job(
        "repcore.repair(TINY, PROSE, NAMES, sentences=10, test_sentences=5)",
        without_large(FEWER_NAMES),
    ),
    Job("repcore.count(TEXT)", TEXT),
    Job("repcore.CountResult.load(COUNTS).save(OUT)", NAMES),
    Job(
        "repcore.CountResult.merge(parts)",
        NAMES,
        setup="parts = list(map(repcore.CountResult.load, [COUNTS, MORE_COUNTS]))",
    ),
    Job("repcore.Checkpoint(TINY).pieces(names)", NAMES, setup=_NAMES),
    Job("repcore.Encoder(TINY)", ONCE),
    Job("repcore.Encoder(BERT)", ONCE),
    Job(
        "encoder.embed(SENTENCES, layers=-1)",
        SENTENCES,
        _model_peers("embed last", _same_vectors),
        _ENCODER,
        "np.stack(result['vector'].to_numpy())",
    ),
    Job("encoder.vectors(SENTENCES)", FEWER_SENTENCES, setup=_ENCODER),
    Job(
        "encoder.predict(SENTENCES)",
        SENTENCES,
        _model_peers("predict", _same_predictions),
        _ENCODER,
        "result['prediction'].to_pylist()",
    ),
    Job("encoder.recognize(SENTENCES, ['Ghana', 'Peru'])", FEWER_SENTENCES, setup=_ENCODER),
    Job("encoder.rank('I read about {}.', names)", NAMES, setup=f"{_ENCODER}; {_NAMES}"),
    Job(
        "repcore.load_vectors(VECTORS)",
        WORDS,
        (_gensim_reading("VECTORS, binary=True"),),
        answer=_SOME_ROWS,
    ),
    Job(
        "repcore.load_vectors(GLOVE)",
        WORDS,
        (_gensim_reading("GLOVE, no_header=True"),),
        answer=_SOME_ROWS,
    ),
    Job("repcore.load_vectors(BERT)", ONCE),
    Job("vectors.save(OUT + '.txt')", WORDS, setup=_VECTORS),
    Job("vectors.to_gensim()", WORDS, setup=_VECTORS),
    Job(
        "repcore.neighbors(vectors, vectors.words[1000:1100])",
        WORDS,
        (
            Peer(
                "gensim",
                "[keyed.most_similar(word)[0][1] for word in vectors.words[1000:1100]]",
                lambda ours, theirs: np.allclose(ours, theirs, atol=1e-4),
                f"{_VECTORS}; keyed = vectors.to_gensim()",
            ),
        ),
        _VECTORS,
        "result['cosine'].to_numpy()[::10]",
    ),
    Job("repcore.bias(vectors)", SCORED_WORDS, setup=_VECTORS),
    Job("repcore.debias(vectors)", SCORED_WORDS, setup=_VECTORS),
    Job("repcore.compare(vectors, runs=1)", without_large(SCORED_WORDS), setup=_VECTORS),
    Job("repcore.bias(TINY, contextual=context)", MORE_WORDS, setup=_CONTEXT),
    Job("repcore.debias_model(TINY, OUT)", ONCE),
    Job("repcore.debias(TINY, contextual=context)", MORE_WORDS, setup=_CONTEXT),
    Job("repcore.Transform.load(TRANSFORM).apply(vectors)", WORDS, setup=_VECTORS),
    Job("repcore.word_lists(groups=PAIRS)", Sizes((10, 100, 1000), "pairs")),
    Job("repcore.cache_entries()", ENTRIES),
    Job("repcore.clear_cache()", ENTRIES),
]
