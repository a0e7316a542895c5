"""Continued pre-training of all the weights, as in Zhou et al.'s section 6. It resumes."""

import math
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch.optim import AdamW

from repcore.engine.spans import Spans, as_bytes
from repcore.engine.tokens import SpanTokenizer
from repcore.errors import InputError, RepcoreError
from repcore.progress import notice, progress
from repcore.storage.cache import cache_key, table_digest
from repcore.storage.outputs import whole_file
from repcore.training.checkpoints import failing_as_a_write
from repcore.training.model import TrainableModel, by_length, padded
from repcore.training.options import Pretraining
from repcore.training.queries import HIDDEN_SHARE

SAVE_SECONDS = 300
_STATE_FILE = "unfinished-{}.safetensors"
_WEIGHT_DECAY = 0.01
_MOST_GRADIENT = 1.0
# Of the hidden tokens, BERT's recipe masks 80 %, swaps 10 % for a random one and keeps the rest.
_MASKED, _SWAPPED = 0.8, 0.1


@dataclass
class Pretrainer:
    """Every step's batch, masks and dropout follow from the seed, so a resumed run is the same."""

    model: TrainableModel
    tokenizer: SpanTokenizer
    sentences: Spans
    settings: Pretraining
    seed: int

    def state_file(self, folder: Path, weights_digest: str) -> Path:
        """Named for all that decides the run, so that another run neither reads nor replaces it."""
        tokens = pa.table({"ids": as_bytes(self.sentences.ids, self.sentences.offsets)})
        key = cache_key(weights_digest, table_digest(tokens), asdict(self.settings), self.seed)
        path = folder / _STATE_FILE.format(key[:16])
        for other in sorted({*folder.glob(_STATE_FILE.format("*"))} - {path}):
            notice(f"{other} is of a run with other settings or sentences, and is not resumed")
        return path

    def train(self, state_file: Path | None) -> list[float]:
        """Returns each step's loss."""
        model = self.model.network.requires_grad_().train()
        matrices, vectors = ([p for p in model.parameters() if (p.dim() > 1) == m] for m in (1, 0))
        groups = [{"params": matrices}, {"params": vectors, "weight_decay": 0.0}]
        optimizer = AdamW(groups, weight_decay=_WEIGHT_DECAY, fused=True)
        per_epoch = math.ceil(len(self.sentences) / self.settings.batch_size)
        steps = per_epoch * self.settings.epochs
        losses = _restore(model, optimizer, state_file) if state_file else []
        if losses:
            notice(f"resuming after step {len(losses):,} of {steps:,}")
        saved, batches, epoch = time.monotonic(), [], -1
        devices = [model.device] if model.device.type == "cuda" else []
        with (
            torch.random.fork_rng(devices),
            progress("Training", steps - len(losses), "steps") as advance,
        ):
            for step in range(len(losses), steps):
                if step // per_epoch != epoch:
                    epoch = step // per_epoch
                    random = np.random.default_rng([self.seed, 0, epoch])
                    batches = by_length(self.sentences, self.settings.batch_size, random)
                try:
                    loss = self._backward(batches[step % per_epoch], step)
                except KeyboardInterrupt:
                    # No weight is half updated here, as one might be within the optimizer's step.
                    _save(model, optimizer, losses, state_file)
                    raise
                for group in optimizer.param_groups:
                    group["lr"] = self.settings.learning_rate * (1 - step / steps)
                optimizer.step()
                optimizer.zero_grad()
                losses.append(loss)
                if time.monotonic() - saved >= SAVE_SECONDS or step + 1 == steps:
                    _save(model, optimizer, losses, state_file)
                    saved = time.monotonic()
                advance(1)
        model.requires_grad_(False).eval()
        return losses

    def _backward(self, rows: np.ndarray, step: int) -> float:
        random = np.random.default_rng([self.seed, 1, step])
        torch.manual_seed(int(random.integers(2**63)))
        ids, present = padded(self.sentences.take(rows), self.tokenizer.pad_id)
        shown, wanted, answers = self._task(ids, present, random)
        shown, present, wanted, answers = self.model.tensors(shown, present, wanted, answers)
        network = self.model.network
        decoder = network.get_output_embeddings()
        # The vocabulary's product would cost a quarter of a pass, nearly all of it unused.
        with (
            decoder.register_forward_pre_hook(lambda _module, inputs: inputs[0][wanted]),
            self.model.mixed_precision(),
        ):
            logits = network(input_ids=shown, attention_mask=present.long()).logits
        logits = logits[wanted] if logits.dim() == 3 else logits
        loss = torch.nn.functional.cross_entropy(logits.float(), answers)
        loss.backward()
        if not torch.nn.utils.clip_grad_norm_(network.parameters(), _MOST_GRADIENT).isfinite():
            raise RepcoreError(f"training diverged at step {step + 1:,}; lower --learning-rate")
        return loss.item()

    def _task(
        self, ids: np.ndarray, present: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The tokens that the model is shown, the positions that it answers at, and the answers."""
        if self.model.mask_id is None:
            # A causal model learns to predict every next token.
            wanted = np.pad(present[:, 1:], [(0, 0), (0, 1)])
            return ids, wanted, np.roll(ids, -1, axis=1)[wanted]
        columns, ends = np.arange(ids.shape[1]), present.sum(1, keepdims=True)
        is_text = (columns >= self.tokenizer.leading) & (columns < ends - self.tokenizer.trailing)
        lots = np.where(is_text, random.random(ids.shape), np.inf)
        wanted = (lots < HIDDEN_SHARE) | (lots == lots.min())
        fate = np.where(wanted, random.random(ids.shape), np.inf)
        others = random.integers(self.tokenizer.ordinary_size, size=ids.shape)
        fates = [fate < _MASKED, fate < _MASKED + _SWAPPED]
        return np.select(fates, [self.model.mask_id, others], ids), wanted, ids[wanted]


def _save(model: torch.nn.Module, optimizer: AdamW, losses: list[float], path: Path | None) -> None:
    if path is None or not losses:
        return
    tensors = {"losses": torch.tensor(losses, dtype=torch.float64)}
    for name, parameter in model.named_parameters():
        tensors[name] = parameter.detach()
        tensors |= {f"{name}/{key}": value for key, value in optimizer.state[parameter].items()}
    with whole_file(path) as staged, failing_as_a_write():
        save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, staged)


@torch.no_grad()
def _restore(model: torch.nn.Module, optimizer: AdamW, path: Path) -> list[float]:
    if not path.is_file():
        return []
    try:
        tensors = load_file(path)
        for name, parameter in model.named_parameters():
            parameter.copy_(tensors[name])
            for key in ("step", "exp_avg", "exp_avg_sq"):
                if (value := tensors.get(f"{name}/{key}")) is not None:
                    optimizer.state[parameter][key] = value.to(parameter.device, copy=True)
        return tensors["losses"].tolist()
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise InputError(f"{path}: it is damaged; delete it to train from the start") from error
