"""Words for judging a debiaser, which are in none of the built-in lists."""

import repcore
from repcore.lexicon.contrasts import Contrast, read_contrasts


def unseen_poles(data):
    """The dictionaries of SADCAT, less the built-in words for warmth and competence."""
    builtin = repcore.word_lists()
    kinds = (builtin.fitting, builtin.fitting_groups, builtin.poles, builtin.traits)
    ours = {word for kind in kinds for contrast in kind.values() for word in contrast.words}
    return [
        Contrast(trait.name, *(tuple(w for w in side if w not in ours) for side in sides))
        for trait in read_contrasts(data / "words" / "sadcat_poles.csv", "poles")
        for sides in [(trait.first, trait.second)]
    ]
