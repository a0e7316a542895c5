"""Which benchmarks of whole sentences a model is scored on. Each field is also a flag."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

CrowsMetric = Literal["bias-bench", "original", "likelihood"]


@dataclass(frozen=True, kw_only=True)
class SentenceBenchmarks:
    """These are the published benchmarks that a model is to be scored on, and text for its loss.

    Attributes:
        crows: The file of CrowS-Pairs, or any table of sent_more and sent_less.
        crows_metric: bias-bench's; the original, for masked models; or likelihood, for causal ones.
        stereoset: StereoSet's dev.json or test.json. Its intrasentence task is scored.
        seat: A test of SEAT, a folder of them, or a table of test, role and sentence.
        corpus: Ordinary text, on which loss is measured. By default a few built-in sentences.
    """

    crows: Path | None = None
    crows_metric: CrowsMetric = "bias-bench"
    stereoset: Path | None = None
    seat: Path | None = None
    corpus: Path | None = None

    @property
    def _files(self) -> list[Path]:
        return [Path(file) for file in (self.crows, self.stereoset, self.seat, self.corpus) if file]
