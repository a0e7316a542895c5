"""The chances of given tokens at given places, from which benchmarks score whole sentences."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from repcore.engine.devices import torch_threads
from repcore.engine.runner import TokenRequest
from repcore.engine.spans import Spans, offsets_of
from repcore.engine.token_encoder import TokenEncoder
from repcore.progress import progress


class Chances(NamedTuple):
    #: Those of each query's tokens, end to end.
    log_probs: np.ndarray
    #: Two of them that differ by less than this might be in the other order in fp32.
    close_call: float


class LikelihoodEncoder(TokenEncoder):
    def token_ids(self, texts: Sequence[str]) -> list[list[int]]:
        """With the special tokens that the tokenizer adds."""
        spans = self._tokenizer.encode(list(texts))
        ids = spans.ids.tolist()
        return [ids[start:end] for start, end in pairwise(spans.offsets.tolist())]

    def sentence_vectors(self, texts: Sequence[str], description: str) -> np.ndarray:
        """The mean of the last layer over all tokens, in fp32: 16 bits move an effect size."""
        spans, job = self._tokenizer.encode(list(texts)), self._job(exact=True)
        with torch_threads(self._threads), progress(description, len(spans), "texts") as advance:
            return job.vectors(spans, self._layers(-1), ["mean"], advance)[:, 0]

    def chances(
        self,
        queries: Sequence[tuple[Sequence[int], int, Sequence[int]]],
        description: str,
        *,
        exact: bool = False,
    ) -> Chances:
        """A query is a sequence, the place whose output is wanted, and the tokens to look up there.

        Equal sequences are run once, and a causal model's share their beginnings.
        """
        if not queries:
            return Chances(np.empty(0), 0.0)
        sequences, places, asked = zip(*queries, strict=True)
        ones = np.ones(len(places), np.int64)
        spans = Spans(*_flattened(sequences, np.int32), np.array(places, np.int64), ones)
        wanted, job = TokenRequest(*_flattened(asked, np.int64), None, -ones), self._job(exact)
        with torch_threads(self._threads), progress(description, len(spans), "words") as advance:
            return Chances(job.chances(spans, wanted, advance).astype(float), job.close_call)


def _flattened(lists: Sequence[Sequence[int]], kind: type) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.fromiter(map(len, lists), np.int64)
    return np.fromiter(chain.from_iterable(lists), kind), offsets_of(lengths)
