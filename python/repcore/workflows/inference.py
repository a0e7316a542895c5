"""The engine's commands: from one file to another in flat memory, and ranking."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pyarrow as pa

from repcore.engine.checkpoint import Checkpoint
from repcore.engine.hub import ModelFiles
from repcore.engine.inputs import read_texts
from repcore.errors import InputError
from repcore.lexicon.entities import load_entities
from repcore.lexicon.templates import load_templates
from repcore.options import RunOptions
from repcore.report.blocks import Table
from repcore.storage.writer import check_table_output, table_writer, write_table
from repcore.vectors.transform import Transform
from repcore.wording import counted

if TYPE_CHECKING:
    from repcore.engine.encoder import Encoder


def embed_file(
    model: str,
    source: Path,
    output: Path,
    engine: RunOptions,
    transform: Path | None,
    layers: list[int] | None,
    pooling: Literal["mean", "first", "last"],
) -> str:
    """Returns a line that says what was done."""
    check_table_output(output, [transform])
    fitted = None if transform is None else Transform.load(transform)

    def embed(encoder: "Encoder", total: int | None) -> Iterator[pa.Table]:
        return encoder.embed_batches(
            source, total=total, transform=fitted, layers=layers, pooling=pooling
        )

    rows, ran = _run(model, source, output, engine, embed, hidden=False)
    applied = f", after {fitted}" if fitted else ""
    return f"Embedded {counted(rows, 'row')} ({ran}) into {output}{applied}"


def predict_file(model: str, source: Path, output: Path, engine: RunOptions) -> str:
    scored = correct = 0

    def predict(encoder: "Encoder", total: int | None) -> Iterator[pa.Table]:
        nonlocal scored, correct
        for table in encoder.predict_batches(source, total=total):
            known = table["correct"].drop_null().to_numpy()
            scored, correct = scored + len(known), correct + int(known.sum())
            yield table

    rows, ran = _run(model, source, output, engine, predict, hidden=True)
    outcome = f"{correct:,} of {scored:,} correct"
    return f"Predicted {counted(rows, 'row')} ({ran}) into {output}: {outcome}"


def rank_entities(
    model: str,
    prompts: Sequence[str],
    entities: str,
    top: int,
    output: Path | None,
    engine: RunOptions,
) -> list[Table]:
    """Returns each prompt's `top` answers, and writes all of them to `output`."""
    if top < 1:
        raise InputError(f"top must be at least 1, not {top}")
    if output:
        check_table_output(output, [model, entities])
    candidates = load_entities(entities)
    questions = load_templates(prompts, candidates)
    sides = [(question.before, question.after) for question in questions]
    ranks = _opened(model, engine).rank(sides, candidates.names)
    texts = pa.array([question.text for question in questions])
    if output:
        write_table(ranks.set_column(0, "prompt", texts.take(ranks["prompt"])), output)
    shown = ranks.select(["rank", "candidate", "log_prob", "pieces"])
    return [
        Table(shown.slice(index * len(candidates), len(candidates)).sort_by("rank")[:top], text)
        for index, text in enumerate(texts.to_pylist())
    ]


def _run(
    model: str,
    source: Path,
    output: Path,
    engine: RunOptions,
    work: Callable[["Encoder", int | None], Iterator[pa.Table]],
    hidden: bool,
) -> tuple[int, str]:
    check_table_output(output, [model, source])
    total = None
    # Reading is nothing beside the model, and a fault in the last row is better found now. A pipe
    # can be read only once.
    if source.is_file() or not (source.exists() or str(source) == "-"):
        total = sum(len(texts.rows) for texts in read_texts(source, hidden))
    encoder, rows = _opened(model, engine), 0
    with table_writer(output) as write:
        for table in work(encoder, total):
            write(table)
            rows += len(table)
    runtime = encoder.runtime
    ran = [runtime["backend"], runtime["device"], *runtime["rows"]]
    if runtime["reruns"]:
        ran.append(f"{runtime['reruns']:,} close calls rerun in fp32")
    return rows, ", ".join(ran)


def _opened(model: str, engine: RunOptions) -> "Encoder":
    checkpoint = Checkpoint(ModelFiles.locate(model), allow_pickle=engine.allow_pickle)
    checkpoint._start_fetching()
    checkpoint.check()

    from repcore.engine.encoder import Encoder

    return Encoder(checkpoint, **vars(engine))
