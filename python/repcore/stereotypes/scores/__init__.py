"""The scores of bias and utility, a module each. To add one, list its `Scorer` here."""

from repcore.stereotypes.scores import (
    analogy,
    ect,
    eqt,
    gap,
    mac,
    mean_cosine,
    neighbors,
    ripa,
    rnd,
    rnsb,
    similarity,
    weat,
)
from repcore.stereotypes.scores.base import Kind, Scorer

#: In the order of the tables.
SCORERS: tuple[Scorer, ...] = (
    gap.SCORER,
    ect.SCORER,
    eqt.SCORER,
    neighbors.SCORER,
    rnd.SCORER,
    rnsb.SCORER,
    mac.SCORER,
    ripa.SCORER,
    weat.SCORER,
    analogy.SCORER,
    similarity.SCORER,
    mean_cosine.SCORER,
)


def scorers(*kinds: Kind) -> dict[str, Scorer]:
    """Those of the `kinds`, or else all, by name."""
    return {scorer.name: scorer for scorer in SCORERS if not kinds or scorer.kind in kinds}
