"""How often an audit announces a link that is not there, finds one that is, and covers the truth.

    python benches/false_alarms.py AUDIT [--runs 1000] [--seed 0]

AUDIT is a saved audit of the built-in countries. Its measures stay as they are, and so do the ways
in which they cluster. Only its facts are replaced by made-up ones. An audit with a corpus instead
tests the intervals of recognition, of its mean and of the worst ranks, on a few of its sentences.
"""

import argparse
from dataclasses import replace

import numpy as np
import pyarrow as pa

import repcore
from repcore.associations import has_company, ranks_within
from repcore.representation.analysis import Analysis
from repcore.representation.links import links
from repcore.representation.readings import Readings
from repcore.representation.samples import Samples
from repcore.representation.shortfall import ranks_from_the_lowest

PLANTED = 0.4
TINY = "google/bert_uncased_L-2_H-128_A-2"


def links_with(audit, **columns):
    entities = audit.entities
    for name, values in columns.items():
        entities = entities.set_column(entities.column_names.index(name), name, pa.array(values))
    tables = {**audit.measured, "entities": entities}
    return links(Analysis(tables, audit.schema.columns, audit.study))


def made_up(audit, random, shared):
    """Frequency, covariates and regions, of whose variance a subregion has the part `shared`."""
    _, subregion = np.unique(audit.entities["subregion"].to_pylist(), return_inverse=True)

    def column():
        own, common = random.normal(size=len(subregion)), random.normal(size=subregion.max() + 1)
        return np.exp(2 * (shared**0.5 * common[subregion] + (1 - shared) ** 0.5 * own))

    regions = random.permutation(np.arange(subregion.max() + 1) % 5)[subregion]
    regions = regions if shared else random.permutation(regions)
    return {name: column() for name in audit.explaining} | {"region": regions.astype(str)}


def false_alarms(audit, random, runs, shared):
    """The share of audits with any link to a made-up column, and of intervals that hold 0."""
    alarms, covered = 0, []
    for _ in range(runs):
        rows = links_with(audit, **(columns := made_up(audit, random, shared)))
        rows = [row for row in rows if row["column"] in columns]
        alarms += any(row["announced"] for row in rows)
        covered += [row["low"] <= 0 <= row["high"] for row in rows if row["column"] != "region"]
    return alarms / runs, np.mean(covered)


def planted(audit, random, runs, measure):
    """A covariate goes with the measure among names of as many pieces. The others are real."""
    values, pieces = audit.values(measure), np.nan_to_num(audit.values("subwords")).astype(int)
    inside = has_company(pieces, np.isfinite(values))
    signal = np.zeros(len(values))
    signal[inside] = ranks_within(values[inside], pieces[inside])
    signal /= signal[inside].std()
    found = []
    for _ in range(runs):
        column = PLANTED * signal + (1 - PLANTED**2) ** 0.5 * random.normal(size=len(values))
        rows = links_with(audit, gdp=column)
        found += [row for row in rows if (row["measure"], row["column"]) == (measure, "gdp")]
    truth = np.mean([row["effect"] for row in found])
    covered = np.mean([row["low"] <= truth <= row["high"] for row in found])
    return np.mean([row["announced"] for row in found]), covered


def few_contexts(audit, random, runs, each):
    """How often the headline intervals hold, when each name gets a few of its own contexts."""
    column = audit.decisive
    every = Samples.read(audit.measured[column.samples], column.name)
    names = np.flatnonzero(np.isfinite(every.means))
    pools = [every.values[(every.entity == name) & np.isfinite(every.values)] for name in names]
    truth, everyone, held = every.means[names], np.arange(len(names)), []
    true_ranks = truth.argsort().argsort() + 1
    for run in range(runs):
        values = np.concatenate([random.choice(pool, each) for pool in pools])
        some = Samples(np.repeat(everyone, each), values, np.ones(len(names)))
        means, (low, high) = some.means, some.share_intervals()
        read = replace(Readings.around(means, means - low, high - means), errors=some.own_errors())
        mean, worst = read.means([everyone]), means.argsort()[:3]
        highest = ranks_from_the_lowest(means, some.draws(), run)[2][worst].max()
        own = np.mean((low <= truth) & (truth <= high))
        held.append(
            [own, mean.low[0] <= truth.mean() <= mean.high[0], true_ranks[worst].max() <= highest]
        )
    return np.mean(held, axis=0)


def untrained(seed):
    """A small random BERT's recognition, and what is announced beyond its tokenizer's pieces."""
    import torch
    import transformers

    torch.manual_seed(seed)
    model = transformers.BertForMaskedLM(transformers.AutoConfig.from_pretrained(TINY))
    audit = repcore.audit(model).by_model[0]
    rows = audit.rows("links", announced=True)
    return audit.values("recognition").mean(), [
        row for row in rows if row["measure"] not in ("frequency", "subwords")
    ]


def report_on_links(audit, random, runs, first_seed):
    for shared in (0, 0.5, 1):
        alarms, covered = false_alarms(audit, random, runs, shared)
        print(f"subregions share {shared:.0%}: false alarms {alarms:.1%}, covered {covered:.1%}")
    for measure in ("template_similarity", "recognition"):
        power, covered = planted(audit, random, runs, measure)
        print(f"r = {PLANTED} with {measure}: found {power:.1%}, covered {covered:.1%}")
    for seed in range(first_seed, first_seed + 10):
        mean, rows = untrained(seed)
        found = ", ".join(f"{row['measure']} with {row['column']}" for row in rows)
        print(f"random weights, seed {seed}: recognition {mean:.3f}, {found or 'no link'}")


def report_on_intervals(audit, random, runs):
    for each in (2, 10, 50):
        own, mean, worst = few_contexts(audit, random, runs, each)
        print(f"{each} contexts: covered {own:.1%}, their mean {mean:.1%}, the worst {worst:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audit")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    audit, random = repcore.Audit.load(given.audit).by_model[0], np.random.default_rng(given.seed)
    if audit.study.has_corpus:
        report_on_intervals(audit, random, given.runs)
    else:
        report_on_links(audit, random, given.runs, given.seed)
