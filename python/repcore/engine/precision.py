"""Gets fp32's answers at the speed of 16 bits, where a model allows it.

Each job measures, on a sample of its own rows, how far 16 bits move its results. It then uses them
or not, and reruns in fp32 each prediction whose lead is small enough for that error to overturn.
"""

from collections.abc import Callable, Sequence
from threading import Lock

import numpy as np

from repcore.engine.backend import HEAD_INPUT, Output, Runtime
from repcore.engine.runner import Advance, Answers, Pooling, Runner, TokenRequest
from repcore.engine.spans import Spans
from repcore.vectors.cosine import mean_cosines

# A smaller job would spend on the sample much of what it saves on the rest.
FEWEST_ROWS = 96
# A lead under this many times the sample's root-mean-square error is a close call. Errors have long
# tails, and a rerun is far cheaper beside a CPU's 16 bits than beside a GPU's.
CLOSE_CALL = {"int16": 10, "fp16": 4}
MAX_RERUN_SHARE = 0.3
# Of a prompt's candidates, the share that lies within a nat of any one of them, on either side.
_CROWDING = 0.2
# Among more, most candidates would be too close to another, even at the least errors.
MOST_RIVALS = 100
MAX_LOG_PROB_ERROR = 0.05
MAX_SIMILARITY_ERROR = 5e-4

Rows = np.ndarray | None

_counting = Lock()


def _ignore(_amount: float) -> None:
    pass


class MixedPrecision:
    """One task, whose rows may come in several parts. The first large part decides its format."""

    def __init__(
        self, runner: Runner, allow_reduced: bool, record: Runtime, rivals: int = 0
    ) -> None:
        """With `rivals`, the answers are to be ranked in sets of that many."""
        self._runner, self._record, self._rivals = runner, record, rivals
        self._format = runner.backend.reduced_precision if allow_reduced else None
        self._reduced: bool | None = None if self._format else False
        self._errors = np.empty(0)

    @property
    def close_call(self) -> float:
        """The least difference of two log-probabilities that this job's errors cannot overturn."""
        return self._lead(self._errors) if self._reduced else 0.0

    def vectors(
        self, spans: Spans, output: Output, poolings: Sequence[Pooling], advance: Advance
    ) -> np.ndarray:
        def run(rows: Rows, reduced: bool, advance: Advance = _ignore) -> np.ndarray:
            return self._runner.vectors(_some(spans, rows), output, poolings, reduced, advance)

        if (sample := self._sample(spans)) is None:
            return self._finite(run(None, bool(self._reduced), advance), run)
        exact, rough = run(sample, False), run(sample, True, advance)
        error = float(np.sqrt(np.mean((_similarity(exact) - _similarity(rough)) ** 2, 0)).max())
        reduced = self._decide(error <= MAX_SIMILARITY_ERROR / 2, similarity_error=error)
        vectors = np.empty((len(spans), *exact.shape[1:]), exact.dtype)
        rest = np.delete(np.arange(len(spans)), sample)
        vectors[sample], vectors[rest] = rough if reduced else exact, run(rest, reduced, advance)
        return self._finite(vectors, run)

    def head_inputs(self, queries: Spans, asked: np.ndarray, advance: Advance) -> np.ndarray:
        """In 16 bits if the answers to these queries would be."""
        self._try_sample(queries, asked)
        return self.vectors(queries, HEAD_INPUT, ["first"], advance)[:, 0]

    def chances(self, queries: Spans, wanted: TokenRequest, advance: Advance) -> np.ndarray:
        """In 16 bits if the answers to these queries would be, and then with their rounding."""
        self._try_sample(queries, wanted.tokens[wanted.offsets[:-1]])
        found = self._runner.chances(queries, wanted, bool(self._reduced), advance)
        overflows = bool(self._reduced) and not np.isfinite(found).all()
        self._count(len(queries), reruns=len(queries) * overflows)
        return self._runner.chances(queries, wanted, False, _ignore) if overflows else found

    def _finite(self, vectors: np.ndarray, run: Callable[[Rows, bool], np.ndarray]) -> np.ndarray:
        self._count(len(vectors))
        if self._reduced and not np.isfinite(vectors).all():
            rows = np.flatnonzero(~np.isfinite(vectors).all(axis=(1, 2)))
            vectors[rows] = run(rows, False)
            self._count(0, reruns=len(rows))
        return vectors

    def answers(self, queries: Spans, asked: np.ndarray, advance: Advance) -> Answers:
        if self._rivals:
            self._try_sample(queries, asked)
        is_trial = self._is_undecided(queries)
        reduced = is_trial or bool(self._reduced)
        answers = self._runner.answers(queries, asked, reduced, advance)
        unsure, errors = np.full(len(queries), reduced), self._errors

        def rerun(rows: np.ndarray) -> tuple[Answers, Answers]:
            rough, exact = answers.take(rows), self._exact(queries, asked, rows)
            answers.put(rows, exact)
            unsure[rows] = False
            return rough, exact

        if is_trial:
            # The closest calls would be rerun anyway, so they serve as the sample.
            margins, firsts = np.unique(answers.margin, return_index=True, equal_nan=False)
            self._judge(*rerun(firsts[: _sample_size(queries)]), margins)
            errors = self._errors
        while True:
            sure = (answers.margin >= self._lead(errors)) & np.isfinite(answers.log_prob)
            if not len(rows := np.flatnonzero(unsure & ~(sure & bool(self._reduced)))):
                self._count(len(queries), reruns=int((~unsure).sum()) if self._reduced else 0)
                return answers
            # The reruns are a further sample, which can show that more calls are close.
            further = _margin_errors(*rerun(rows))
            errors = np.append(errors, further[np.isfinite(further)])

    def _exact(self, queries: Spans, asked: np.ndarray, rows: np.ndarray) -> Answers:
        return self._runner.answers(queries.take(rows), asked[rows], False, _ignore)

    def _try_sample(self, queries: Spans, asked: np.ndarray) -> None:
        if (rows := self._sample(queries)) is not None:
            rough = self._runner.answers(queries.take(rows), asked[rows], True, _ignore)
            self._judge(rough, self._exact(queries, asked, rows), rough.margin)

    def _judge(self, rough: Answers, exact: Answers, margins: np.ndarray) -> None:
        self._errors = _margin_errors(rough, exact)
        error, lead = _root_mean_square(exact.log_prob - rough.log_prob), self._lead(self._errors)
        share = self._rivals * lead * _CROWDING or 1 - np.mean(margins >= lead)
        usable = error <= MAX_LOG_PROB_ERROR and share <= MAX_RERUN_SHARE
        self._decide(bool(usable), log_prob_error=error, close_call=lead)

    def _lead(self, errors: np.ndarray) -> float:
        """The least that errors like these will not overturn."""
        return (
            CLOSE_CALL[self._format] * _root_mean_square(errors)
            if self._format and len(errors)
            else 0.0
        )

    def _is_undecided(self, spans: Spans) -> bool:
        return self._reduced is None and len(spans) >= FEWEST_ROWS

    def _sample(self, spans: Spans) -> np.ndarray | None:
        """Rows spread over the whole part, if the format is still to be decided."""
        if not self._is_undecided(spans):
            return None
        return np.random.default_rng(0).choice(len(spans), _sample_size(spans), replace=False)

    def _decide(self, usable: bool, **measured: float) -> bool:
        self._reduced = usable
        finite = {name: value if np.isfinite(value) else None for name, value in measured.items()}
        self._record["checks"].append({"format": self._format, "passed": usable, **finite})
        return usable

    def _count(self, rows: int, reruns: int = 0) -> None:
        name = self._format if self._reduced and self._format else "fp32"
        with _counting:
            self._record["rows"][name] = self._record["rows"].get(name, 0) + rows
            self._record["reruns"] += reruns


def _sample_size(spans: Spans) -> int:
    return min(max(len(spans) // 32, 12), 24)


def _some(spans: Spans, rows: Rows) -> Spans:
    return spans if rows is None else spans.take(rows)


def _margin_errors(rough: Answers, exact: Answers) -> np.ndarray:
    return exact.margin - np.where(exact.best == rough.best, rough.margin, -rough.margin)


def _root_mean_square(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def _similarity(vectors: np.ndarray) -> np.ndarray:
    """Each row's mean cosine to the others, under each pooling."""
    return np.stack([mean_cosines(pooled, threads=1) for pooled in vectors.swapaxes(0, 1)], 1)
