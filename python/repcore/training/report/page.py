"""A repair's summary for a terminal, and its page."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from repcore.report import charts
from repcore.report.blocks import Block, Facts, Findings, Table
from repcore.report.page import Page, Section
from repcore.representation.figures import quartile_bars
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES, piece_bins
from repcore.statistics import correlation, is_wide, logged, mean
from repcore.storage.arrays import Row, flags
from repcore.training.effects import (
    AFTER,
    BEFORE,
    CHOSEN,
    CONTROL,
    LOSS,
    MODELS,
    OTHERS,
    RECOGNITION,
    SHARE,
)
from repcore.training.report.findings import findings
from repcore.training.report.view import SUBSETS, RepairView, estimate, points
from repcore.wording import capitalised, counted, signed

_MODEL_NAMES = {BEFORE: "before", CONTROL: "biases only", AFTER: "after"}
_METHODS = {
    "rows": "a token for each name, and only the names' rows fitted",
    "pretrain": "continued pre-training of all the weights",
}
_HEADLINE = "Accuracy on held-out documents. Pieces are counted before the repair"
_LOSS_POINTS = 50


def summary(view: RepairView) -> list[Block]:
    table = _accuracy_table(view.headline(), view.name, _HEADLINE, False)
    return [_subtitle(view), Findings(findings(view)), table]


def page(view: RepairView) -> Page:
    others = [subset for subset in (ALL, SEVERAL_PIECES) if subset != view.subset]
    further = [table for subset in others for table in _quartile_table(view, subset)]
    sections = [
        Section("Loss", list(_loss(view))),
        Section("Recognition", list(_recognition(view))),
        Section("Accuracy", list(_gains_and_losses(view))),
        Section("By quartile", list(_quartiles(view))),
        Section("Chosen and other names", list(_chosen_and_others(view))),
        Section("Which names are predicted", list(_predicted(view))),
        Section("Vector length", list(_norms(view))),
        Section("Every name", [_names(view)]),
        Section("Further quartiles", further, folded=True),
        Section("How it was run", [_facts(view)], folded=True),
    ]
    title = f"Repair of {view.record['model']['name']}"
    return Page(title, _subtitle(view), findings(view), sections)


def _subtitle(view: RepairView) -> str:
    record, chosen = view.record, int(flags(view.entities["chosen"]).sum())
    return (
        f"{counted(chosen, 'name')} of {view.study.entity_set}: "
        f"{_METHODS[str(record['settings']['method'])]}. Trained on "
        f"{counted(record['training']['sentences'], 'sentence')}, and judged on "
        f"{record['held_out']['sentences']:,} from other documents."
    )


def _recognition(view: RepairView) -> Iterator[Block]:
    rows = view.headline(RECOGNITION)
    rows += [
        r
        for r in view.rows(RECOGNITION, subset=view.subset, quartiles_of="frequency")
        if r not in rows
    ]
    if rows:
        yield (
            "Recognition is how often a name is likelier in one of its own held-out sentences than "
            "in another name's. Chance is 50%, and saying a name more often does not raise it."
        )
        yield _accuracy_table(rows, view.name, "Recognition. Pieces are counted before the repair")


def _gains_and_losses(view: RepairView) -> Iterator[Block]:
    yield (
        "A name or a word is hidden, and the model is right if it is its first choice over the "
        "whole vocabulary. The repaired model was read back from its checkpoint. The control fits "
        "only a bias for each name, so what it gains comes from guessing other names more often, "
        "and not from knowing more. Changes are in points, with 95% intervals that allow for the "
        "sentences of one document being alike."
    )
    yield _accuracy_table(view.headline(), view.name, _HEADLINE)


def _accuracy_table(
    rows: Sequence[Row], name: Callable[[Row], str], caption: str, in_full: bool = True
) -> Table:
    cells = []
    for row in rows:
        cell: dict[str, object] = {"group": name(row)}
        if in_full:
            cell |= {"names": row["names"], "answers": row["answers"]}
        cell |= {BEFORE: row[BEFORE], AFTER: row[AFTER], "change": points(row)}
        if row[CONTROL] is not None and in_full:
            cell["biases only"] = points(row, "control_change")
            cell["beyond biases"] = points(row, "over_control")
        elif row[CONTROL] is not None:
            cell["biases only"] = signed(100 * row["control_change"], "+.1f")
        cells.append(cell)
    return Table(cells, caption, formats={BEFORE: ".1%", AFTER: ".1%"})


def _series(rows: Sequence[Row]) -> list[charts.Series]:
    return [
        charts.Series(name, *([row[model + end] for row in rows] for end in ("", "_low", "_high")))
        for model, name in _MODEL_NAMES.items()
        if rows[0][model] is not None
    ]


def _quartiles(view: RepairView) -> Iterator[Block]:
    if not (column := view.main_column):
        return
    label = view.study.label(column)
    shares = _series(view.rows(subset=view.subset, quartiles_of=column))
    yield quartile_bars(shares, "Accuracy", label, SUBSETS[view.subset])
    yield from _quartile_table(view, view.subset)


def _quartile_table(view: RepairView, subset: str) -> Iterator[Table]:
    if rows := [row for row in view.rows(subset=subset) if row["quartiles_of"]]:
        yield _accuracy_table(rows, view.group, f"Quartiles cut within {SUBSETS[subset]}")


def _chosen_and_others(view: RepairView) -> Iterator[Block]:
    rows = [row for row in view.rows() if row["group"] in (CHOSEN, OTHERS)]
    if rows:
        yield _accuracy_table(rows, view.name, "Accuracy")
        yield _accuracy_table(view.rows(SHARE), view.name, "Share of the names that are predicted")


def _predicted(view: RepairView) -> Iterator[Block]:
    column = view.main_column or "frequency"
    x, label = view.values(column), view.study.label(column)
    log_x, one_piece = is_wide(x), view.values("subwords_before") == 1
    chosen = flags(view.entities["chosen"])
    groups = np.where(one_piece, f"was {ONE_PIECE}", f"was {SEVERAL_PIECES}")
    groups = groups if chosen.all() else np.where(chosen, CHOSEN, OTHERS)
    counted_in = one_piece | (view.subset == ALL)
    for model in (BEFORE, AFTER):
        y = view.values(f"predicted_{model}")
        found = correlation((logged(x) if log_x else x)[counted_in], y[counted_in])
        caption = "Weighted as if every name had equally many sentences."
        if found:
            against = "log " * log_x + label
            caption += f" Over {SUBSETS[view.subset]}, r = {signed(found.r, '.2f')} with {against}."
        yield charts.scatter(
            x,
            y,
            view.entities["entity"],
            groups,
            log_x=log_x,
            title=f"Times predicted against {label}, {model}",
            caption=caption,
            x_title=label + " (log scale)" * log_x,
            y_title="times predicted",
        )


def _norms(view: RepairView) -> Iterator[Block]:
    known = np.isfinite(view.values("norm_before"))
    bins = piece_bins(np.where(known, view.values("subwords_before"), np.nan))
    if len(bins) < 2:
        return
    every = []
    for model in (BEFORE, AFTER):
        means = [mean(view.values(f"norm_{model}")[members]) for members in bins.values()]
        every.append(charts.Series(model, *zip(*means, strict=True)))
    yield charts.points(
        bins,
        every,
        title="Length of a name's vector",
        caption="In each name's three shortest held-out sentences. Means with 95% intervals.",
        x_title="pieces before the repair",
        y_title="norm of the vector",
    )


def _loss(view: RepairView) -> Iterator[Block]:
    rows = [
        {"group": view.name(row), "answers": row["answers"]}
        | {_MODEL_NAMES[model]: row[model] for model in MODELS}
        | {"change": estimate(row, "change", "+.3f")}
        for row in view.headline(LOSS)
    ]
    if rows:
        caption = "Held-out loss in nats, of what is one token before and after. Lower is better"
        yield Table(rows, caption, formats=dict.fromkeys(_MODEL_NAMES.values(), ".3f"))
    if len(losses := np.array(view.record["training"]["losses"])) > 1:
        parts = np.array_split(losses, min(_LOSS_POINTS, len(losses)))
        yield charts.lines(
            np.cumsum([len(part) for part in parts]),
            [charts.Series("training loss", [part.mean() for part in parts])],
            title="Training loss",
            x_title="step",
            y_title="loss in nats",
        )


def _names(view: RepairView) -> Table:
    change = 100 * (view.values("accuracy_after") - view.values("accuracy_before"))
    labels = {"entity": "name"} | {f"subwords_{each}": f"pieces {each}" for each in (BEFORE, AFTER)}
    labels |= {"training_sentences": "trained on", "test_sentences": "tested on"}
    labels |= {f"accuracy_{model}": name for model, name in _MODEL_NAMES.items()}
    table = view.entities.select(list(labels)).append_column("change", [change])
    known = [
        name
        for each in (BEFORE, AFTER)
        if (name := f"{RECOGNITION}_{each}") in view.entities.column_names
    ]
    for name in known:
        table = table.append_column(name, view.entities[name])
    formats = {f"accuracy_{model}": ".0%" for model in MODELS} | {"change": "+.0f"}
    formats |= dict.fromkeys(known, ".0%")
    caption = "Accuracy, the greatest losses first. One name's few sentences leave much to chance"
    return Table(table.take(np.argsort(change, kind="stable")), caption, labels, formats)


def _facts(view: RepairView) -> Facts:
    record = view.record
    facts = {
        "command": record["command"],
        "original": record["model"]["name"],
        "revision": record["model"]["revision"],
        "SHA-256 of its weights": record["model"]["digest"],
        "frequencies": view.study.frequency_source,
        "training documents": record["training"]["documents"],
        "held-out documents": record["held_out"]["documents"],
        **{name.replace("_", " "): value for name, value in record["settings"].items()},
        "date": record["created"],
        "versions": [f"{name} {version}" for name, version in record["versions"].items()],
    }
    return Facts({capitalised(name): value for name, value in facts.items() if value is not None})
