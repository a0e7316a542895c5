from itertools import chain

import numpy as np
import pytest

from repcore import WordVectors, word_lists


@pytest.fixture(scope="session")
def planted():
    """Random vectors for the built-in lists, in which each group's first side is the warmer and the
    more competent. Short words come first, as common ones do.
    """
    lists, generator, dimension = word_lists(), np.random.default_rng(0), 40
    traits = [*lists.fitting.values(), *lists.poles.values(), *lists.traits.values()]
    groups = [*lists.groups.values(), *lists.fitting_groups.values()]
    words = {
        *chain(*(contrast.words for contrast in (*traits, *lists.groups.values()))),
        *chain(*(chain(*test.sets) for test in lists.weat)),
        *chain(lists.professions, *lists.professions.values(), lists.gendered),
    }
    ordered = sorted((word for word in words if " " not in word), key=lambda w: (len(w), w))
    matrix = generator.normal(size=(len(ordered), dimension))
    more = sorted({word for group in lists.fitting_groups.values() for word in group.words} - words)
    matrix = np.vstack([matrix, np.random.default_rng(1).normal(size=(len(more), dimension))])
    vectors = WordVectors(ordered + more, matrix + 0.3)
    axes = dict(zip(["warmth", "competence", *lists.groups], np.eye(dimension), strict=False))
    axes["gendered words"] = axes["gendered names"] = axes["gender"]
    for contrast in (*traits, *groups):
        lean = 3 * axes[contrast.name]
        if contrast in groups:
            lean = 2 * lean + axes["warmth"] + axes["competence"]
        for side, sign in ((contrast.first, 1), (contrast.second, -1)):
            for word in set(side).intersection(vectors):
                vectors[word][:] += sign * lean
    for profession, forms in lists.professions.items():
        vectors[forms[0]][:] = vectors[profession] + generator.normal(size=dimension)
    vectors.matrix.flags.writeable = False
    return vectors


@pytest.fixture(scope="session")
def planted_file(planted, tmp_path_factory):
    path = tmp_path_factory.mktemp("planted") / "planted.bin"
    planted.save(path)
    return path


@pytest.fixture(scope="session")
def benchmarks(planted, tmp_path_factory):
    """A folder with a benchmark of each kind, on which the planted vectors are right."""
    folder, jobs = (
        tmp_path_factory.mktemp("benchmarks"),
        list(word_lists().professions.items())[:40],
    )
    pairs = [(job, forms[0]) for job, forms in jobs] + [(jobs[0][0], job) for job, _ in jobs[1:]]
    ratings = (
        planted[a] @ planted[b] / np.linalg.norm(planted[a]) / np.linalg.norm(planted[b])
        for a, b in pairs
    )
    rows = (f"{a},{b},{rating:.7f}\n" for (a, b), rating in zip(pairs, ratings, strict=True))
    (folder / "sim_jobs.csv").write_text("word1,word2,score\n" + "".join(rows))
    (folder / "plurals.txt").write_text(
        "".join(f"actress actresses {a} {b}\n" for a, b in pairs[:40])
    )
    return folder
