"""How an audit's measures are named and formatted for a reader."""

from repcore.representation.model_audit import Study

_SIMILARITY = "mean cosine to the other names"
# A column's name in a table, its name on an axis, and its format.
_MEASURES = {
    "frequency": ("frequency", "frequency", ",.6g"),
    "subwords": ("pieces", "pieces", ".2f"),
    "norm": ("norm", "norm of the vector", ".2f"),
    "norm_first": ("norm, first piece", "norm of the vector", ".2f"),
    "template_norm": ("norm in templates", "norm of the vector", ".2f"),
    "template_norm_first": ("norm in templates, first piece", "norm of the vector", ".2f"),
    "similarity": ("similarity", _SIMILARITY, ".3f"),
    "similarity_first": ("similarity, first piece", _SIMILARITY, ".3f"),
    "template_similarity": ("similarity in templates", _SIMILARITY, ".3f"),
    "template_similarity_first": ("similarity in templates, first piece", _SIMILARITY, ".3f"),
    "similarity_z": ("z-score of similarity", "z-score", ".2f"),
    "template_similarity_z": ("z-score of similarity in templates", "z-score", ".2f"),
    "neighbors": ("close neighbours", "close neighbours", ".1f"),
    "accuracy": ("accuracy", "accuracy", ".0%"),
    "prompt_accuracy": ("accuracy on prompts", "accuracy on prompts", ".0%"),
    "predicted": ("times predicted", "times predicted", ",.0f"),
    "log_prob": ("log probability", "mean log probability", ".2f"),
    "warmth": ("warmth", "warmth (low pole −1, high pole 1)", ".2f"),
    "competence": ("competence", "competence (low pole −1, high pole 1)", ".2f"),
}
BETWEEN_PIECES = " · "
POOLINGS = {"mean": "mean of the pieces", "first": "first piece"}
CONTEXTS = {"sentences": "corpus sentences", "templates": "identical contexts"}


def label(study: Study, column: str) -> str:
    return _MEASURES[column][0] if column in _MEASURES else study.label(column)


def axis(study: Study, column: str) -> str:
    return _MEASURES[column][1] if column in _MEASURES else study.label(column)


def form(column: str) -> str:
    """The format of a measure. Frequencies and covariates get theirs from their values."""
    return _MEASURES[column][2] if column in _MEASURES and column != "frequency" else ""


def precise_form(column: str) -> str:
    """For means over many names, and differences between them."""
    return form(column).replace(".0%", ".1%")


def amount(value: float) -> str:
    """A quantity of any size, in a few characters."""
    for size, unit in ((1e9, "bn"), (1e6, "M")):
        if abs(value) >= size:
            return f"{value / size:,.1f} {unit}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
