from functools import cache

import pytest
from clued_corpus import NAMES, write_corpus

import repcore


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus") / "clued.jsonl")


@pytest.fixture(scope="session")
def repaired(tiny_model, corpus):
    """Gives the default repair of a tiny model of an architecture."""

    @cache
    def result_of(architecture):
        options = {"test_sentences": 8, "threads": 1, "precision": "fp32"}
        return repcore.repair(tiny_model(architecture), corpus, NAMES, **options)

    return result_of
