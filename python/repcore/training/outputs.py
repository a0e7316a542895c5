"""Fits the names' output rows: a softmax regression in which every other row is frozen."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from repcore.engine.heads import ROWS_AT_ONCE, Head
from repcore.progress import progress
from repcore.training.examples import HeadExamples

# A row that was fitted on fewer sentences than this is too unsure to be raised as if it had so few.
_FEWEST_SENTENCES = 20
# All the ordinary words together, beside all the names.
_ORDINARY_WEIGHT = 3.5

# The variance that a row's change is expected to give its logit: evenly over all directions, and
# along those in which the rows of its peers differ. A new row has more to learn than a trained one.
_OLD_VARIANCES, _NEW_VARIANCES = (0.5, 0.7), (2.0, 8.0)
# That of what all the new rows change by together. The old ones would take their rivals' places.
_COMMON_VARIANCE = 3.0
_BIAS_VARIANCE = 5.0
_LEAST_VARIANCE = 0.05
_BIAS_ITERATIONS, _ROW_ITERATIONS = 20, 40


@dataclass
class OutputFitter:
    """The sample has far more of the names than any text, and the biases take that out again."""

    head: Head
    #: The tokens whose rows move, in ascending order, and which of them are new.
    tokens: np.ndarray
    is_new: np.ndarray
    examples: HeadExamples
    #: The share of all words that each token is to be, or NaN to keep the original's prior.
    rates: np.ndarray
    #: The tokens of the one-piece names and of their rivals.
    peers: np.ndarray
    #: The factor on the variance of each old row's change.
    freedom: np.ndarray

    def biases_only(self, lowered: float = 0) -> Head:
        """The control. It has biases even if the model has none."""
        bias = self.head.bias
        bias = self.head.weight.new_zeros(len(self.head.weight)) if bias is None else bias.clone()
        bias[self.tokens] += self._biases + self._to_priors() - lowered * self._tensor(self.is_new)
        return Head(self.head.weight, bias)

    def rows(self, share: float = 1, lowered: float = 0) -> Head:
        """With a `share` of the old rows' change, and the new tokens `lowered` by so many nats."""
        moved, offsets = self._fitted
        is_new = self._tensor(self.is_new)
        scales = torch.where(is_new, 1, share)
        moved, offsets = moved * scales[:, None], offsets * scales - lowered * is_new
        weight, bias = self.head.weight.clone(), self.head.bias
        if bias is None:
            is_name = self._tensor(self.examples.is_name)
            moved += offsets[:, None] * _constant_direction(self._inputs, is_name)
        else:
            bias = bias.index_add(0, self._tensor(self.tokens), offsets)
        weight[self.tokens] += moved
        return Head(weight, bias)

    @cached_property
    def _fitted(self) -> tuple[torch.Tensor, torch.Tensor]:
        """An L2 penalty pulls each row to its start, and least along the lines of its peers.

        So a few sentences can make a new name partly like several that the model knows.
        """
        is_name = self._tensor(self.examples.is_name)
        centre = self._inputs[is_name].mean(0)
        centred = self._inputs - centre
        even = _whitening(centred[is_name])
        along = _spread(self.head.weight[self._tensor(self.peers)], centred[is_name])
        old, new = (
            _root(a * even @ even.T + b * along) for a, b in (_OLD_VARIANCES, _NEW_VARIANCES)
        )
        is_new = self._tensor(self.is_new)[:, None]
        freedom = self._tensor(self.freedom).float().sqrt()[:, None]
        own = centred.new_zeros((len(self.tokens), len(centre)), requires_grad=True)
        common = centred.new_zeros(len(centre), requires_grad=True)
        biases = self._biases.clone().requires_grad_()

        def change() -> torch.Tensor:
            together = _COMMON_VARIANCE**0.5 * even @ common
            return torch.where(is_new, own @ new.T + together, freedom * own @ old.T)

        def loss() -> torch.Tensor:
            penalty = (own.square().sum() + common.square().sum()) / 2
            return self._loss(centred @ change().T, biases) + penalty

        _minimise(loss, [own, common, biases], _ROW_ITERATIONS, "Fitting rows")
        moved = change().detach()
        return moved, biases.detach() + self._to_priors() - moved @ centre

    def _to_priors(self) -> torch.Tensor:
        """The biases that turn the sample's prior into the wanted one.

        The original's prior is whatever takes away the biases that the original needs to suit the
        sample. Weighting the sentences instead would let a favoured name's few be overfitted.
        """
        _, weights, rows, columns = self._problem
        sampled = weights.new_zeros(len(self.tokens)).index_add(0, columns, weights[rows])
        others = (weights.sum() - sampled.sum()).clamp(min=1)
        rates = self._tensor(self.rates)
        odds = rates / (1 - rates.nansum()).clamp(min=0.5)
        shifts = (odds * others / sampled.clamp(min=_FEWEST_SENTENCES)).log().float()
        return torch.where(rates.isnan(), -self._biases, shifts)

    @cached_property
    def _biases(self) -> torch.Tensor:
        biases = self._inputs.new_zeros(len(self.tokens), requires_grad=True)
        _minimise(lambda: self._loss(0, biases), [biases], _BIAS_ITERATIONS, "Fitting biases")
        return biases.detach()

    def _loss(self, change: torch.Tensor | float, biases: torch.Tensor) -> torch.Tensor:
        odds, weights, rows, columns = self._problem
        odds = odds + change + biases
        whole = torch.nn.functional.softplus(odds.logsumexp(1))
        spread = (biases - biases.mean()).square().sum() / (2 * _BIAS_VARIANCE)
        return weights @ whole.double() - weights[rows] @ odds[rows, columns].double() + spread

    @cached_property
    def _problem(self) -> tuple[torch.Tensor, ...]:
        """Each fitted token's log odds against all the frozen ones, each example's weight, and the
        examples whose answer is a fitted token, with that token's column."""
        odds = []
        for inputs in self._inputs.split(ROWS_AT_ONCE):
            logits = self.head.logits(inputs)
            fitted = logits[:, self.tokens]
            logits[:, self.tokens] = -torch.inf
            odds.append(fitted - logits.logsumexp(1, keepdim=True))
        is_name, weights = self.examples.is_name, self.examples.weights.copy()
        weights[is_name] /= weights[is_name].mean()
        weights[~is_name] *= _ORDINARY_WEIGHT * is_name.sum()
        rows = np.flatnonzero(np.isin(self.examples.tokens, self.tokens))
        columns = np.searchsorted(self.tokens, self.examples.tokens[rows])
        return torch.cat(odds), *map(self._tensor, (weights, rows, columns))

    @cached_property
    def _inputs(self) -> torch.Tensor:
        return self._tensor(self.examples.inputs)

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.head.weight.device)


def _whitening(centred: torch.Tensor) -> torch.Tensor:
    """Evens out the directions' variances, and gives the rows a mean square length of one."""
    variances, axes = torch.linalg.eigh(centred.T.double() @ centred.double() / len(centred))
    # The median, since some models have a few directions of huge variance.
    floor = _LEAST_VARIANCE * variances[variances > 1e-10 * variances.max()].median().nan_to_num(1)
    scales = (variances + floor).rsqrt()
    return (axes * scales / (variances @ scales.square()).clamp(min=1).sqrt()).float()


def _spread(rows: torch.Tensor, centred: torch.Tensor) -> torch.Tensor:
    """The rows' covariance, scaled so that it gives logits a variance of one over these inputs."""
    rows = rows - rows.mean(0)
    return rows.T @ rows / (centred @ rows.T).square().mean(0).sum().clamp(min=1e-12)


def _root(covariance: torch.Tensor) -> torch.Tensor:
    variances, axes = torch.linalg.eigh(covariance.double())
    return (axes * variances.clamp(min=0).sqrt()).float()


def _constant_direction(inputs: torch.Tensor, is_name: torch.Tensor) -> torch.Tensor:
    """The row whose product with any input is nearest to one, to stand in for a missing bias.

    After a layer norm there is an exact one. The ridge keeps it short enough for 16 bits.
    """
    moments = (inputs.T.double() @ inputs.double()) / len(inputs)
    ridge = 1e-2 * moments.diagonal().median() * torch.eye(len(moments), device=inputs.device)
    direction = torch.linalg.solve(moments + ridge, inputs.double().mean(0)).float()
    return direction / (inputs[is_name] @ direction).mean()


def _minimise(
    loss: Callable[[], torch.Tensor], values: list[torch.Tensor], iterations: int, description: str
) -> None:
    optimizer = torch.optim.LBFGS(
        values, max_iter=iterations, history_size=20, line_search_fn="strong_wolfe"
    )
    with progress(description, optimizer.defaults["max_eval"], "steps") as advance:

        def evaluate() -> torch.Tensor:
            optimizer.zero_grad()
            (value := loss()).backward()
            advance(1)
            return value.detach()

        optimizer.step(evaluate)
