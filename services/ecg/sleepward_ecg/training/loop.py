"""The training loop: seeded, resumable, and on a GPU replayed as one graph."""

import math
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

CHECKPOINT_STEPS = 250
WARM_UP_SHARE = 0.05

OnProgress = Callable[[str, int, int], None]
"""Takes a stage's name, its steps so far and its steps in all."""


def save_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    partial = path.with_suffix(".partial.npz")
    np.savez(partial, allow_pickle=False, **{name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()})
    partial.replace(path)


def load_tensors(path: Path) -> dict[str, Tensor]:
    with np.load(path) as arrays:
        return {name: torch.from_numpy(arrays[name]) for name in arrays}


@dataclass(frozen=True)
class Trainer:
    seed: int
    device: torch.device
    checkpoint_dir: Path
    on_progress: OnProgress

    def reseed(self, *purpose: object) -> None:
        torch.manual_seed(zlib.crc32(repr((self.seed, *purpose)).encode()))

    def fit(
        self, stage: str, network: nn.Module, loss: Callable[[], Tensor], steps: int, peak_rate: float, decay: float
    ) -> None:
        """Trains `network` in place, going on from the stage's checkpoint if there is one."""
        on_gpu = self.device.type == "cuda"
        network.to(self.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        rate = torch.zeros((), device=self.device)
        groups = [
            {"params": [p for p in network.parameters() if p.ndim > 1], "weight_decay": decay},
            {"params": [p for p in network.parameters() if p.ndim == 1], "weight_decay": 0},
        ]
        optimiser = torch.optim.AdamW(groups, rate, betas=(0.9, 0.98), fused=True, capturable=on_gpu)

        def step() -> None:
            optimiser.zero_grad()
            with torch.autocast("cuda", torch.bfloat16, enabled=on_gpu, cache_enabled=False):
                value = loss()
            torch.autograd.backward(value)
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()

        # A step at a rate of zero creates the optimiser's state, for a checkpoint to fill.
        self.reseed(stage)
        run_step = _captured(step) if on_gpu else step
        run_step()
        state = {"done": torch.tensor(0), **network.state_dict()}
        for index, moments in enumerate(optimiser.state.values()):
            state |= {f"optimiser.{index}.{name}": tensor for name, tensor in moments.items()}
        checkpoint = self.checkpoint_dir / f"{stage}.npz"
        if checkpoint.exists():
            for name, saved in load_tensors(checkpoint).items():
                state[name].copy_(saved)

        for first in range(int(state["done"]), steps, CHECKPOINT_STEPS):
            self.reseed(stage, first)
            for done in range(first, min(first + CHECKPOINT_STEPS, steps)):
                rate.fill_(peak_rate * _schedule((done + 0.5) / steps))
                run_step()
                self.on_progress(stage, done + 1, steps)
            state["done"].fill_(done + 1)
            save_tensors(state, checkpoint)
        network.eval()


def _schedule(progress: float) -> float:
    return min(progress / WARM_UP_SHARE, (1 + math.cos(math.pi * progress)) / 2)


def _captured(step: Callable[[], None]) -> Callable[[], None]:
    """The networks are so small that launching their kernels one by one takes longer than running them."""
    stream = torch.Stream("cuda")
    torch.cuda.synchronize()
    with stream:
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay
