"""The training loop: SOAP steps in bf16, a running average of the weights, validation and resumable checkpoints."""

import copy
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from docsr_cli.inverse.simulator import Random
from tools.train.soap import Soap

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
WARM_UP, DECAY_SHARE = 200, 0.75  # steps over which the rate rises; the last share of them, over which it falls to 0


def stacked(arrays: Sequence[np.ndarray]) -> Tensor:
    batch = torch.from_numpy(np.stack(arrays).astype(np.float32, copy=False)).to(DEVICE)
    return batch.contiguous(memory_format=torch.channels_last) if batch.dim() == 4 else batch


def train(
    checkpoint: Path,
    network: nn.Module,
    loss: Callable[[nn.Module, int, Random], Tensor],
    validate: Callable[[nn.Module], str],
    *,
    steps: int,
    rate: float,
    log_every: int,
) -> nn.Module:
    """The running average of the weights after `steps`. Each step has its own seed, so a resumed run is the same."""
    network = network.to(DEVICE, memory_format=torch.channels_last)
    average, optimiser = copy.deepcopy(network), Soap(network.parameters())
    parts, done, seconds = {"network": network, "average": average, "optimiser": optimiser}, 0, 0.0
    if checkpoint.exists():
        state = torch.load(checkpoint, DEVICE)
        done, seconds = state["step"], state["seconds"]
        for name, part in parts.items():
            part.load_state_dict(state[name])
    started = time.process_time() - seconds
    for step in range(done + 1, steps + 1):
        with torch.autocast(DEVICE.type, torch.bfloat16):
            value = loss(network, step, np.random.default_rng([2, step]))
        value.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 3, error_if_nonfinite=True, foreach=True)
        optimiser.step(rate * min(step / WARM_UP, 1, (steps - step) / (DECAY_SHARE * steps) + 0.005))
        with torch.no_grad():
            torch._foreach_lerp_(list(average.parameters()), list(network.parameters()), max(8 / (step + 8), 0.003))
        seconds = time.process_time() - started
        if step % max(log_every // 4, 1) == 0 or step == steps:
            state = {name: part.state_dict() for name, part in parts.items()}
            torch.save(state | {"step": step, "seconds": seconds}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
        if step % log_every == 0 or step == steps:
            with torch.no_grad(), torch.autocast(DEVICE.type, torch.bfloat16):
                line = f"{checkpoint.stem} step {step}, {seconds / 60:.1f} core-minutes: {validate(average)}"
            print(line, flush=True)
            with checkpoint.with_suffix(".log").open("a") as log:
                print(line, file=log)
    return average.cpu().to(memory_format=torch.contiguous_format)
