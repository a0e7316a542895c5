"""Which of a model's vectors these are. A transform means nothing among any others."""

from dataclasses import dataclass

import numpy as np

from repcore.errors import InputError

#: The text whose vector tells one model from another. Saved transforms depend on it.
SAMPLE_TEXT = "The first of 3 words."
# Far above what devices and back ends differ by in fp32, and far below what training changes.
_TOLERANCE = 2e-3


@dataclass(frozen=True)
class Space:
    """A space says which of a model's vectors these are.

    Attributes:
        model: The model's name.
        layers: Those that are averaged. Without any, they are its input embeddings.
        sample: Its vector of a fixed text, by which the model is known. Unlike a name or a digest,
            that is the same for a folder, its copy and a loaded model.
    """

    model: str
    layers: tuple[int, ...] = ()
    sample: tuple[float, ...] = ()

    def __str__(self) -> str:
        if not self.layers:
            return f"the input embeddings of {self.model}"
        return f"layer{'s' * (len(self.layers) > 1)} {self._numbers} of {self.model}"

    @property
    def _numbers(self) -> str:
        return ",".join(map(str, self.layers))

    def _require(self, other: "Space") -> None:
        """Refuse to use among `other` what was fitted here."""
        if not self.layers and other.layers:
            advice = "fit one with debias --contextual"
        elif self.layers and not other.layers:
            advice = "give --contextual"
        elif self.layers != other.layers:
            advice = f"use that model with --layers {self._numbers}"
        elif self.layers and not self._has_sample(other.sample):
            advice = "these weights give other vectors, so fit one on them"
        else:
            return
        raise InputError(f"the transform was fitted on {self}, not on {other}; {advice}")

    def _has_sample(self, sample: tuple[float, ...]) -> bool:
        if len(sample) != len(self.sample):
            return False
        error = np.linalg.norm(np.subtract(sample, self.sample))
        return bool(error <= _TOLERANCE * np.linalg.norm(self.sample))
