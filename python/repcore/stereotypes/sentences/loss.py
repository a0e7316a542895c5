"""A model's loss on text that no fit saw. Damage looks like debiasing, but it raises this."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, cycle, islice

import numpy as np

from repcore.statistics import Floats
from repcore.stereotypes.sentences import base
from repcore.stereotypes.sentences.base import Measured, Model

NAME = "Loss"
ORDINARY, WITH_JOBS = "ordinary text", "sentences that name a job"
_MASKED_SHARE = 0.15
#: A masked model is asked about this many sentences at least, with other words hidden each time.
_FEWEST_PASSES = 200
_LONGEST = 128


class HeldOutLoss:
    def __init__(self, texts: Mapping[str, Sequence[str]]) -> None:
        self._texts = {subject: own for subject, own in texts.items() if own}

    def check(self, model: Model) -> None:
        base.require_head(model)

    def measure(self, model: Model, seed: int) -> Iterator[Measured]:
        for subject, texts in self._texts.items():
            losses, sentence = token_losses(model, texts, seed)
            sums = np.column_stack([np.bincount(sentence, losses), np.bincount(sentence)])
            total, count = base.resampled_mean(sums[sums[:, 1] > 0].astype(float), seed, subject).T
            yield Measured(NAME, "nats a token", subject, len(texts), total / count, ideal=0)


def token_losses(model: Model, texts: Sequence[str], seed: int) -> tuple[Floats, np.ndarray]:
    """The loss of each hidden token, and the number of its sentence."""
    generator, trailing = np.random.default_rng(seed), model.checkpoint.spans.trailing
    room, is_masked = min(model.max_tokens, _LONGEST) - trailing, model.kind == "masked"
    cut = [
        ids[: min(len(ids) - trailing, room)] + ids[len(ids) - trailing :]
        for ids in model.token_ids(texts)
    ]
    numbers = [*islice(cycle(range(len(cut))), max(len(cut), _FEWEST_PASSES * is_masked))]
    readings = []
    for ids in (cut[number] for number in numbers):
        places = [place for place in base.ordinary_places(model, ids) if place or is_masked]
        if is_masked:
            places = generator.permutation(places)[
                : max(round(_MASKED_SHARE * len(places)), 1)
            ].tolist()
        readings.append(base.hidden(model, ids, places))
    log_probs = model.chances([*chain(*readings)], "Measuring loss").log_probs
    return -log_probs, np.repeat(numbers, [*map(len, readings)])
