"""The mean cosine over all pairs of words."""

from repcore.stereotypes.coverage import Coverage
from repcore.stereotypes.scores.base import Score, ScoreInputs, Scorer
from repcore.vectors.analogy import mean_cosine_after

_MORE_ALIKE = (
    "All words became more alike, which raises ECT and narrows the gap without removing any "
    "stereotype. `repcore compare` shows the controls."
)


def mean_cosine(inputs: ScoreInputs, _: list[None]) -> list[list[Score]]:
    means = mean_cosine_after(inputs.vectors, inputs.transforms, inputs.threads)
    return [[Score(mean, Coverage(len(inputs.vectors))) for mean in means]]


SCORER = Scorer(
    name="mean_cosine",
    label="mean cosine",
    meaning="The mean cosine is how alike all words are, which debiasing should not change.",
    ideal="unchanged",
    compute=mean_cosine,
    searches=True,
    kind="whole",
    subjects=lambda _: {"all words": None},
    noticeable=0.02,
    warning=(0.1, _MORE_ALIKE),
)
