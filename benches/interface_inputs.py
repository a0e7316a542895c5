"""What the words in capitals of interface_jobs.py stand for. Each is built once, from a size."""

import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from corpus_inputs import Corpora, built
from model_inputs import choose, wikipedia_sentences

import repcore
from repcore.storage.cache import Cache, Entry

TINY_MODEL = "google/bert_uncased_L-2_H-128_A-2"
PROSE_MEGABYTES = 134


class Inputs:
    def __init__(self, data, vectors, scratch):
        self._data, self._lg35, self._scratch = data, vectors / "lg35.bin", scratch
        self._corpora = Corpora(data, scratch)
        self._folder = scratch / "interfaces"
        self._folder.mkdir(exist_ok=True)

    def _built(self, name, write):
        return built(self._folder / name, write)

    def tiny(self, _):
        return TINY_MODEL

    def bert(self, _):
        return "google-bert/bert-base-cased"

    def scratch(self, _):
        return self._scratch

    def prose(self, _):
        return self._corpora.text_files(1)

    def countries(self, _):
        return self._corpora.names193

    def text(self, megabytes):
        if megabytes >= PROSE_MEGABYTES:
            return self._corpora.text_files(round(megabytes / PROSE_MEGABYTES))

        def write(path):
            path.write_bytes(self._corpora.prose()[: megabytes * 10**6].rpartition(b"\n")[0])

        return self._built(f"{megabytes}.txt", write)

    def dump(self, megabytes):
        return self._corpora.dump(megabytes)[0]

    def _names(self, count):
        return self._corpora.names30k.read_text("utf-8").splitlines()[:count]

    def names(self, count):
        """Countries, then titles of articles, with a made-up frequency, covariate and grouping."""
        random = np.random.default_rng(0)
        columns = {
            "name": self._names(count),
            "frequency": random.lognormal(5, 2, count).round(),
            "size": random.lognormal(5, 2, count),
            "kind": random.choice(list("abcdef"), count),
        }
        return self._built(f"{count}-names.csv", lambda p: pa.csv.write_csv(pa.table(columns), p))

    def sentences(self, count):
        def write(path):
            rows = choose(wikipedia_sentences(self._data, self._scratch), TINY_MODEL, count)
            assert len(rows) == count
            pq.write_table(pa.Table.from_pylist(rows), path)

        return self._built(f"{count}-sentences.parquet", write)

    def counts(self, count):
        return self._counts(count, 0)

    def more_counts(self, count):
        return self._counts(count, 1)

    def _counts(self, count, part):
        def write(path):
            file = sorted(self._corpora.text_files(2).iterdir())[part]
            repcore.count(file, self.names(count)).save(path)

        return self._built(f"{count}-counts-{part}", write)

    def audit(self, count):
        return self._audit(count, "first")

    def other_audit(self, count):
        return self._audit(count, "second")

    def _audit(self, count, label):
        def write(path):
            templates = ["I read about {}.", "They wrote of {} today.", "We know {} well."]
            settings = {"templates": templates, "prompts": ["One of kind {kind} is {}."]}
            repcore.audit({label: TINY_MODEL}, entities=self.names(count), **settings).save(path)

        return self._built(f"{count}-audit-{label}", write)

    def vectors(self, words):
        return self._vectors(words, "bin")

    def glove(self, words):
        return self._vectors(words, "glove")

    def _vectors(self, words, ending):
        return self._built(
            f"{words}.{ending}", lambda p: repcore.load_vectors(self._lg35, limit=words).save(p)
        )

    def transform(self, _):
        def write(path):
            repcore.debias(self.vectors(50_000), benchmarks=[]).transform.save(path)

        return self._built("transform.json", write)

    def model_transform(self, _):
        def write(path):
            repcore.debias(TINY_MODEL, contextual=True, benchmarks=[]).transform.save(path)

        return self._built("model-transform.json", write)

    def pairs(self, count):
        words = [name for name in self._names(None) if name.isalpha()]
        rows = [f"{words[row]},{words[-1 - row]}\n" for row in range(count)]
        return self._built(f"{count}-pairs.csv", lambda p: p.write_text("".join(rows), "utf-8"))

    @staticmethod
    def fill_cache(entries):
        """Empties the cache that REPCORE_CACHE names, so that no job finds its work done."""
        shutil.rmtree(Path(os.environ["REPCORE_CACHE"]), ignore_errors=True)
        table = pa.table({"value": np.zeros(25_000)})
        for number in range(entries):
            Cache().put("audits", str(number), Entry(f"model {number}", {}, {"entities": table}))
