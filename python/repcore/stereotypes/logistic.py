"""A linear classifier of two lists of words, for INLP and RNSB."""

import numpy as np

from repcore.statistics import Floats

_MAX_STEPS = 100
_CONVERGED = 1e-12


def fit_logistic(first: Floats, second: Floats) -> tuple[Floats, float]:
    """The weights and intercept of the log-odds that a vector is of the `second` list.

    They minimise the summed log-loss plus half their own squared length, as liblinear's do by
    default. scikit-learn would take longer to import than a whole command takes to run.
    """
    signs = np.repeat([-1.0, 1.0], [len(first), len(second)])
    rows = np.column_stack([np.vstack([first, second]), np.ones(len(signs))]) * signs[:, None]
    # The solution lies in the span of the rows, which for a short list is much the smaller space.
    span = np.linalg.qr(rows.T)[0] if len(rows) < rows.shape[1] else np.eye(rows.shape[1])
    rows, weights = rows @ span, np.zeros(span.shape[1])

    def loss(at: Floats) -> float:
        return float(np.logaddexp(0, -rows @ at).sum() + at @ at / 2)

    for _ in range(_MAX_STEPS):
        wrong = probability(-rows @ weights)
        gradient, scaled = weights - wrong @ rows, rows * np.sqrt(wrong * (1 - wrong))[:, None]
        step = np.linalg.solve(scaled.T @ scaled + np.eye(len(weights)), gradient)
        if not gradient @ step > _CONVERGED:
            break
        # Far from the solution, Newton's step can overshoot.
        while loss(weights - step) > loss(weights):
            step /= 2
        weights = weights - step
    *direction, intercept = span @ weights
    return np.array(direction), float(intercept)


def probability(log_odds: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -log_odds))
