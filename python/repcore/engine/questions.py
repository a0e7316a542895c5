"""Puts every candidate into every prompt, and ranks the scored result."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from repcore.errors import InputError
from repcore.storage.rows import quoted
from repcore.storage.tables import read_table

Prompt = str | tuple[str, str]
"""A text with the slot `{}`, or the texts before and after the slot."""


def fill_questions(
    prompts: str | Sequence[Prompt], candidates: Sequence[str], causal: bool
) -> pa.Table:
    if isinstance(candidates, str):
        raise InputError("the candidates must be a list of names, not one text")
    names = read_table({"candidate": candidates}, ["candidate"]).texts("candidate")
    sizes = pc.utf8_length(names).to_numpy()
    tables = []
    for index, prompt in enumerate([prompts] if isinstance(prompts, str) else prompts):
        sides = prompt.split("{}") if isinstance(prompt, str) else prompt
        if len(sides) != 2:
            raise InputError(f"the prompt {quoted(prompt)} needs exactly one slot, written {{}}")
        if causal and (not sides[0].strip() or any(map(str.isalnum, sides[1]))):
            cause = "a causal model reads only what precedes the slot, so put the slot last"
            raise InputError(f"the prompt {quoted('{}'.join(sides))}: {cause}")
        start = np.full(len(names), len(sides[0]))
        text = pc.binary_join_element_wise(sides[0], names, sides[1], "")
        row = {"prompt": np.full(len(names), index), "candidate": names}
        tables.append(pa.table(row | {"text": text, "start": start, "end": start + sizes}))
    if not tables:
        raise InputError("there are no prompts")
    return pa.concat_tables(tables)


def ranked(scored: pa.Table) -> pa.Table:
    """Candidates that tie share the best of their ranks. One without a score has no rank."""
    costs = -scored["log_prob"].to_numpy().reshape(pc.max(scored["prompt"]).as_py() + 1, -1)
    ranks = np.concatenate([np.searchsorted(np.sort(row), row) + 1 for row in costs])
    table = scored.select(["prompt", "candidate", "log_prob", "pieces"])
    return table.add_column(3, "rank", pa.array(ranks, mask=np.isnan(costs.ravel())))
