"""What follows the opening sentences: one figure, the model's own mistakes, and the next step."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise, zip_longest

import numpy as np

from repcore.auditing.record import AuditRecord
from repcore.auditing.report.leads import averaged_over, short_names, telling
from repcore.lexicon.builtin import SETS
from repcore.lexicon.world import places_of, world
from repcore.measures import measures_of
from repcore.report import charts
from repcore.report.blocks import Block, Chart, Command, Dot, Example, Examples, Figure, Map
from repcore.representation.columns import Column
from repcore.representation.figures import by_group
from repcore.representation.floors import bound_reached
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import PIECES, extra_pieces
from repcore.representation.readings import readings
from repcore.statistics import Floats
from repcore.wording import capitalised, signed

_EXAMPLES, _MARKED, _NAMES_DRAWN = 3, 5, 15
# From the worst to the best, and then what was not measured. They darken as they get worse.
_COLOURS = ("#7f1d00", "#d55e00", "#f6b870", "#dbeaf5", "#7fb8dd", "#ffffff")
_SHARES = {0.6: "under 60%", 0.75: "60–75%", 0.85: "75–85%", 0.95: "85–95%", np.inf: "95% and over"}
_EXTRA = {-3: "4 or more", -2: "3", -1: "2", 0: "1", np.inf: "none"}
# Those of a command that a further one on the same names needs too.
_INPUTS = ("--entities", "--corpus", "--text-field", "--language")
_DEFAULTS = (("--entities", "countries"), ("--text-field", "text"), ("--language", "en"))
_TEXTS = ("--templates", "--prompts", "--tokenizer")


def figure(audits: Sequence[ModelAudit]) -> Figure | None:
    """A map of countries, or else the groups, or else the worst names."""
    first, column = audits[0], next(filter(None, (audit.decisive for audit in audits)), None)
    if column and (known := telling(audits, column)):
        values = np.mean([audit.values(column.name) for audit in known], axis=0)
        title = "How well the model knows each country"
        if len(audits) > 1:
            title = f"How well each country is known, {averaged_over(known, audits)}"
        if drawn := _map(first, title, values, _SHARES, ".0%"):
            return drawn
        if len(audits) == 1:
            return charts.sideways(
                next(by_group(first, column.name), None) or _worst_names(first, column)
            )
    if len(audits) > 1 or not first.has(PIECES):
        return None
    title = "Each country's pieces beyond one for each word"
    drawn = _map(first, title, -extra_pieces(first.entities), _EXTRA, ".0f")
    return drawn or next(map(charts.sideways, by_group(first, PIECES)), None)


def _map(
    audit: ModelAudit, title: str, values: Floats, shades: dict[float, str], spec: str
) -> Map | None:
    """Lower is worse. `shades` has the words for the values under each key."""
    if not (places := places_of(audit.names.tolist())):
        return None
    shade = np.searchsorted([*shades], values, side="right")
    order = [row for row in np.argsort(values, kind="stable") if places[row]]
    worst = [row for row in order[:_MARKED] if shade[row] < len(shades) - 1]
    dots = []
    for row in order[::-1]:
        value = signed(abs(values[row]), spec) if shade[row] < len(shades) else "not measured"
        mark = str(worst.index(row) + 1) if row in worst else ""
        x, y = places[row] or (0, 0)
        dots.append(Dot(x, y, f"{audit.names[row]}: {value}", shade[row], mark))
    words = [*shades.values(), *["not measured"] * bool(np.isnan(values[order]).any())]
    caption = ", ".join(f"{at}\xa0{audit.names[row]}" for at, row in enumerate(worst, 1))
    caption = f"{caption}. " * bool(worst) + "Point at a dot, or tap it, for its name."
    legend = list(zip(words, _COLOURS, strict=False))
    return Map(title, world().size, world().land, dots, legend, caption)


def _worst_names(audit: ModelAudit, column: Column) -> Chart:
    every = readings(audit, column)
    rows = np.argsort(column.sign * every.values, kind="stable")[:_NAMES_DRAWN]
    rows, label = rows[np.isfinite(every.values[rows])], audit.label(column.name)
    series = charts.Series(label, every.values[rows], every.low[rows], every.high[rows])
    text = charts.Captions(title=capitalised(f"{label} of the least known names"), y_title=label)
    text |= {"caption": "With 95% intervals.", "y_format": column.spec()}
    return charts.points(audit.names[rows], [series], **text)


def examples(audits: Sequence[ModelAudit]) -> Iterator[Block]:
    """Each of another name. Several models take turns, and one that knows nothing gives none."""
    labels = short_names(audits) if len(audits) > 1 else {}
    each = [
        [
            e._replace(model=labels.get(audit.model, ""))
            for m in measures_of(audit)
            for e in m.examples(audit)
        ]
        for audit in audits[-_EXAMPLES:]
        if not _is_at_chance(audit)
    ]
    by_name: dict[str, Example] = {}
    for example in filter(None, chain(*zip_longest(*each))):
        by_name.setdefault(example.right, example)
    if by_name:
        yield Examples([*by_name.values()][:_EXAMPLES])


def next_steps(audits: Sequence[ModelAudit], record: AuditRecord) -> Iterator[Command]:
    """For the model that knows the names best."""
    audit = max(audits, key=lambda a: np.nanmean(a.values(a.decisive.name)) if a.decisive else 0)
    model = audit.about.get("name", audit.model) if record["command"] else "MODEL"
    inputs = _options(audit, record, _INPUTS)
    again = shlex.join(["repcore", "audit", model, *inputs, *_options(audit, record, _TEXTS)])
    corpus = "" if audit.study.has_corpus else " --corpus YOUR_TEXTS"
    if audit.study.tokenization_only:
        yield Command("See what the model knows of these names:", again)
    elif corpus and not audit.decisive and not audit.about["skipped"]:
        yield Command(
            "See what the model knows of each name, in texts that mention it:", again + corpus
        )
    elif corpus:
        yield Command("Be surer of each name, with texts that mention it:", again + corpus)
    if audit.decisive and not bound_reached(audit.entities, audit.decisive):
        if (extra_pieces(audit.entities) > 0).any():
            repair = shlex.join(["repcore", "repair", model, *inputs])
            yield Command(
                "Give the split names tokens of their own:", f"{repair}{corpus} -o repaired"
            )
        if not corpus:
            purpose = f"Hold each release to limits, such as min_{audit.decisive.name} = 0.6:"
            yield Command(purpose, f"{again} --require limits.toml")


def _is_at_chance(audit: ModelAudit) -> bool:
    return bool(audit.decisive and bound_reached(audit.entities, audit.decisive) == "chance")


def _options(audit: ModelAudit, record: AuditRecord, flags: Sequence[str]) -> list[str]:
    """As they were given. What only Python can give gets a word that stands for it."""
    words = shlex.split(record["command"] or "")
    if not words and flags is _INPUTS:
        own = audit.study.entity_set
        words = ["--entities", own if own in SETS else "YOUR_NAMES"]
        words += ["--corpus", "YOUR_TEXTS"] * audit.study.has_corpus
    pairs = (pair for pair in pairwise(words) if pair[0] in flags)
    return [word for pair in pairs if pair not in _DEFAULTS for word in pair]
