"""The engine's public face."""

import os
from collections.abc import Callable, Iterator, Sequence, Sized
from copy import deepcopy
from itertools import starmap
from threading import Lock
from typing import Literal, TypeVar, Unpack, get_args

import numpy as np
import pyarrow as pa

from repcore.engine import inputs, predictions
from repcore.engine.backend import Backend, Output, Runtime
from repcore.engine.checkpoint import Checkpoint, ModelSource, Tokenizer
from repcore.engine.devices import torch_threads
from repcore.engine.filling import MAX_HIDDEN_PIECES, Filled, Filler
from repcore.engine.precision import MOST_RIVALS, MixedPrecision
from repcore.engine.runner import Advance, Pooling, Runner
from repcore.engine.substitution import Substitution
from repcore.errors import InputError
from repcore.options import RunKeywords, RunOptions, check_choice, thread_budget
from repcore.progress import notice, progress
from repcore.storage.columns import free_names
from repcore.storage.outputs import PathLike
from repcore.storage.tables import TableSource
from repcore.vectors.buffers import as_arrow
from repcore.vectors.space import SAMPLE_TEXT, Space
from repcore.vectors.transform import Transform

Layers = int | Sequence[int] | None
T = TypeVar("T")

# Rows that are sorted by length together, and how many such parts are worked on at once.
_PARTS = {"cpu": (4096, 1), "cuda": (16_384, 4)}
_DEFAULT_LAYERS = 4


class Encoder:
    """An encoder embeds and predicts spans of text with a masked or causal language model.

    Its `rows` are a file, a list of strings or any Arrow table, with the column `text` and a span
    in `start` and `end`, counted in characters as Python slices are. Results keep the rows' order.

    Args:
        model: A Hugging Face name, `name@revision`, a folder, or a loaded model, which is copied.
        tokenizer: A loaded tokenizer, to use in place of the model's own.
        **options: Those of `RunOptions`.
    """

    def __init__(
        self,
        model: "ModelSource | Checkpoint",
        tokenizer: "Tokenizer | None" = None,
        **options: Unpack[RunKeywords],
    ) -> None:
        self.options = run = RunOptions(**options)
        self._threads = thread_budget(run.threads)
        if run.threads is not None:
            # The tokenizers library sizes its pool from this, when it is first used.
            os.environ.setdefault("RAYON_NUM_THREADS", str(run.threads))
        if not isinstance(model, Checkpoint):
            model = Checkpoint(model, tokenizer, allow_pickle=run.allow_pickle)
        self.checkpoint: Checkpoint = model
        model._start_fetching()
        self._tokenizer = model.spans
        with torch_threads(self._threads):
            self._backend = _open_backend(run.backend, model, run.device, self._threads)
        self._causal = self._backend.causal
        self._runner = Runner(self._backend)
        self._record: Runtime = {"rows": {}, "reruns": 0, "checks": []}

    def __repr__(self) -> str:
        return f"Encoder({self.checkpoint.name!r}, device={str(self._backend.device)!r})"

    @property
    def kind(self) -> Literal["masked", "causal"]:
        """Whether a token sees its whole sentence or only what precedes it."""
        return "causal" if self._causal else "masked"

    @property
    def why_no_head(self) -> str | None:
        """Why the model cannot predict, or None if it can."""
        if self._backend.why_no_head or self._causal or self._tokenizer.mask_id is not None:
            return self._backend.why_no_head
        return "the tokenizer has no mask token"

    @property
    def runtime(self) -> Runtime:
        """What has run so far: the back end, the device, and the rows in each precision."""
        settings: Runtime = {"precision": self.options.precision, "threads": self._threads}
        return self._backend.description | settings | deepcopy(self._record)

    def embed(
        self,
        rows: TableSource,
        *,
        layers: Layers = None,
        pooling: Pooling = "mean",
        transform: Transform | PathLike | None = None,
    ) -> pa.Table:
        """Add the column `vector`: the mean of some layers, pooled over the span's pieces.

        Args:
            rows: The texts. One without a span is embedded whole, special tokens included.
            layers: Those to average. 0 is the embeddings and -1 the last; by default the last four.
            pooling: The `mean` of the pieces, or the `first` or `last` one.
            transform: One that `debias` fitted on these layers of this model, to apply to each.
        """
        parts = self.embed_batches(rows, layers=layers, pooling=pooling, transform=transform)
        return pa.concat_tables(parts)

    def embed_batches(
        self,
        rows: TableSource,
        *,
        layers: Layers = None,
        pooling: Pooling = "mean",
        transform: Transform | PathLike | None = None,
        total: int | None = None,
    ) -> Iterator[pa.Table]:
        """Do `embed` in flat memory, yielding a part of the rows at a time.

        Args:
            rows: The texts and their spans.
            layers: As in `embed`.
            pooling: As in `embed`.
            transform: As in `embed`.
            total: The number of rows, for the progress line.
        """
        fitted = None if transform is None else self._fitting(transform, layers)
        for table, vectors in self._vectors(
            rows, self._layers(layers), [pooling], "Embedding", total
        ):
            matrix = fitted.apply(vectors[:, 0], threads=self._threads) if fitted else vectors[:, 0]
            yield _with_columns(table, pa.table({"vector": as_arrow(matrix)}))

    def space(self, layers: Layers = None) -> Space:
        """Describe these layers, so that a transform can tell them from those of other models.

        Args:
            layers: As in `embed`.
        """
        chosen, spans = self._layers(layers), self._tokenizer.encode([SAMPLE_TEXT])
        spans = self._tokenizer.fit(spans, self._backend.max_tokens, self._causal)
        with torch_threads(self._threads):
            sample = self._runner.vectors(spans, chosen, ["mean"], False, lambda _: None)
        return Space(self.checkpoint.name, chosen, tuple(sample[0, 0].tolist()))

    def vectors(
        self,
        rows: TableSource,
        poolings: Sequence[Pooling] = ("mean",),
        *,
        layers: Layers = None,
        description: str = "Embedding",
    ) -> dict[str, np.ndarray]:
        """Give a NumPy matrix for each pooling, from a single pass.

        Args:
            rows: The texts and their spans.
            poolings: Any of `mean`, `first` and `last`.
            layers: As in `embed`.
            description: What the progress line calls the work.
        """
        parts = [v for _, v in self._vectors(rows, self._layers(layers), poolings, description)]
        return {
            pooling: np.concatenate([part[:, index] for part in parts])
            for index, pooling in enumerate(poolings)
        }

    def predict(self, rows: TableSource, *, description: str = "Predicting") -> pa.Table:
        """Hide each span, and add the columns `prediction`, `correct`, `log_prob` and `pieces`.

        A masked model gets one mask a piece and fills them from left to right; a causal model
        continues the text before the span. `correct` and `log_prob` are null for a span with the
        unknown token, and for one that a causal model has nothing to predict from.

        Args:
            rows: The texts and their spans.
            description: What the progress line calls the work.
        """
        return pa.concat_tables(self.predict_batches(rows, description=description))

    def predict_batches(
        self, rows: TableSource, *, total: int | None = None, description: str = "Predicting"
    ) -> Iterator[pa.Table]:
        """Do `predict` in flat memory, yielding a part of the rows at a time.

        Args:
            rows: The texts and their spans.
            total: The number of rows, for the progress line.
            description: What the progress line calls the work.
        """
        return self._predictions(rows, Filler.fill, description, total)

    def recognize(
        self, rows: TableSource, names: Sequence[str], *, description: str = "Predicting"
    ) -> pa.Table:
        """Do `predict` only as far as it takes to tell which name, if any, a span is taken for.

        Filling stops once the answer is wrong and can be none of the names, which leaves
        `prediction` null. `log_prob` is given for spans of one piece.

        Args:
            rows: The texts and their spans.
            names: The new column `predicted` is the answer's index among these.
            description: What the progress line calls the work.
        """
        index = predictions.NameIndex(self._tokenizer, names)
        parts = self._predictions(
            rows, lambda f: f.fill_while(index.could_become_name), description
        )
        table = pa.concat_tables(parts)
        return _with_columns(table, pa.table({"predicted": index.find(table["prediction"])}))

    def rank(
        self,
        prompts: str | Sequence[predictions.Prompt],
        candidates: Sequence[str],
        *,
        description: str = "Ranking",
    ) -> pa.Table:
        """Rank candidates of any length as the answer to each prompt.

        The columns are `prompt` (its index), `candidate`, `log_prob` (as in `predict`), `rank` (1
        is the likeliest) and `pieces`, in the order given.

        Args:
            prompts: Texts with one slot, such as "The poorest country is {}.".
            candidates: The names to put in the slot.
            description: What the progress line calls the work.
        """

        def score(filler: Filler) -> Filled:
            return Filled(filler.own_tokens, filler.log_prob())

        questions = predictions.fill_questions(prompts, candidates, self._causal)

        def scores(rows: pa.Table, job: MixedPrecision) -> pa.Table:
            return pa.concat_tables(self._predictions(rows, score, description, job=job))

        # A GPU's margin for close calls is too thin for ranks.
        is_exact = len(candidates) > MOST_RIVALS or self._backend.reduced_precision != "int16"
        job = self._job(is_exact, len(candidates))
        scored = scores(questions, job)
        log_prob = scored["log_prob"].to_numpy().copy()
        if len(close := predictions.too_close(scored, job.close_call)):
            log_prob[close] = scores(questions.take(close), self._job(exact=True))["log_prob"]
        return predictions.ranked(scored, log_prob)

    def _substitute(
        self, rows: pa.Table, names: Sequence[str], level_on: pa.Table | None, description: str
    ) -> np.ndarray:
        """What `Model.substitute` gives."""
        limit, job, shift = self._backend.max_tokens, self._job(), None
        named = Substitution(self._tokenizer, names, self._causal, limit, level_on is not None)
        if level_on is not None:
            texts = (
                level_on["text"].to_pylist(),
                *(level_on[e].to_numpy() for e in ("start", "end")),
            )
            spans = self._tokenizer.fit(self._tokenizer.encode(*texts), limit, self._causal)
            with torch_threads(self._threads):
                shift = named.levelling(job, spans)

        def score(part: inputs.Part, advance: Advance) -> np.ndarray:
            tried = part.rows.table["names"].combine_chunks()
            counts, which = tried.value_lengths().to_numpy(), tried.flatten().to_numpy()
            return named.log_prob(job, part.spans, counts, which, shift, advance)

        parts = self._each_part(score, rows, True, description, None)
        return np.concatenate([found for _, found in parts])

    def _layers(self, layers: Layers) -> tuple[int, ...]:
        depth = self._backend.depth
        if layers is None:
            return tuple(range(max(depth - _DEFAULT_LAYERS, 0) + 1, depth + 1))
        chosen = np.ravel(layers).tolist()
        if not chosen or not all(layer in range(-depth - 1, depth + 1) for layer in chosen):
            raise InputError(f"{self.checkpoint.name} has layers 0 to {depth}, not {chosen}")
        return tuple(sorted({int(layer) % (depth + 1) for layer in chosen}))

    def _fitting(self, transform: Transform | PathLike, layers: Layers) -> Transform:
        fitted = transform if isinstance(transform, Transform) else Transform.load(transform)
        space = self.space(layers)
        fitted._check_fits(space.model, len(space.sample), space)
        if fitted.space is None:
            notice("the transform does not say which model it is for, so that is not checked")
        if any(step.keep or step.equalize for step in fitted.steps):
            notice("hard debiasing neutralises every row here, those of gendered words too")
        return fitted

    def _job(self, exact: bool = False, rivals: int = 0) -> MixedPrecision:
        allow_reduced = self.options.precision == "auto" and not exact
        return MixedPrecision(self._runner, allow_reduced, self._record, rivals)

    def _each_part(
        self,
        work: Callable[[inputs.Part, Advance], T],
        rows: TableSource,
        hidden: bool,
        description: str,
        total: int | None,
    ) -> Iterator[tuple[pa.Table, T]]:
        if total is None and isinstance(rows, Sized) and not isinstance(rows, str | dict):
            total = len(rows)
        part_rows, workers = _PARTS[self._backend.device.type]
        limit, tokenizing = self._backend.max_tokens, Lock()
        shortened = count = 0
        with torch_threads(self._threads), progress(description, total, "sentences") as advance:

            def run(texts: inputs.TextRows) -> tuple[inputs.Part, T]:
                # One at a time, so that the first is ready early and the workers stay staggered.
                with tokenizing:
                    part = inputs.tokenize(texts, self._tokenizer, limit, self._causal)
                return part, work(part, advance)

            parts = inputs.read_texts(rows, hidden, part_rows)
            for part, result in inputs.map_in_order(run, parts, min(workers, self._threads)):
                shortened, count = shortened + part.shortened, count + len(part.rows)
                yield part.rows.table, result
        inputs.notice_skipped_lines(rows, part.rows, count)
        if shortened:
            notice(f"{shortened:,} texts were cut to the {limit:,} tokens that the model takes")

    def _vectors(
        self,
        rows: TableSource,
        output: Output,
        poolings: Sequence[Pooling],
        description: str,
        total: int | None = None,
    ) -> Iterator[tuple[pa.Table, np.ndarray]]:
        for pooling in poolings:
            check_choice("pooling", pooling, get_args(Pooling))
        job = self._job()

        def embed(part: inputs.Part, advance: Advance) -> np.ndarray:
            return job.vectors(part.spans, output, poolings, advance)

        return self._each_part(embed, rows, False, description, total)

    def _predictions(
        self,
        rows: TableSource,
        fill: Callable[[Filler], Filled],
        description: str,
        total: int | None = None,
        job: MixedPrecision | None = None,
    ) -> Iterator[pa.Table]:
        if self.why_no_head:
            raise InputError(f"{self.checkpoint.name} cannot predict: {self.why_no_head}")
        job, mask_id = job or self._job(), None if self._causal else self._tokenizer.mask_id

        def predict(part: inputs.Part, advance: Advance) -> pa.Table:
            too_long = part.spans.pieces > MAX_HIDDEN_PIECES
            if too_long.any():
                place, count = part.rows.place(int(too_long.argmax())), too_long.sum()
                cause = f"{count:,} spans of over {MAX_HIDDEN_PIECES} tokens are not scored"
                notice(f"{place}: {cause}")
            possible = (part.spans.first >= self._causal) & ~too_long
            columns = predictions.NO_PREDICTIONS
            if possible.any():
                spans = part.spans if possible.all() else part.spans.take(np.flatnonzero(possible))
                filled = fill(Filler(job, spans, mask_id, advance))
                columns = predictions.prediction_columns(self._tokenizer, spans, filled)
            columns = columns.take(pa.array(np.cumsum(possible) - 1, mask=~possible))
            return columns.append_column("pieces", pa.array(part.spans.pieces, pa.int32()))

        return starmap(_with_columns, self._each_part(predict, rows, True, description, total))


def _open_backend(name: str, checkpoint: Checkpoint, device: str, threads: int) -> Backend:
    if name == "onnx":
        from repcore.engine.onnx_backend import open_onnx

        return open_onnx(checkpoint, device, threads)
    from repcore.engine.torch_backend import TorchBackend

    return TorchBackend(checkpoint, device, threads)


def _with_columns(table: pa.Table, added: pa.Table) -> pa.Table:
    names = free_names(table.column_names, added.column_names)
    return pa.table([*table.columns, *added.columns], [*names, *added.column_names])
