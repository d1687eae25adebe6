"""training_cost.py PREFLIGHT_RUN: a training step of a 2-layer GPT-2 under preflight-run, over a plain one.

It needs PyTorch and transformers. Plain and watched runs take turns, and each figure is the median of three.
"""

import json
import os
import statistics
import subprocess
import sys
import time

MODES = [
    (way, precision)
    for way in ("eager", "compiled")
    for precision in ("float32", "bfloat16")
]


def train(
    way: str, precision: str, is_deterministic: bool
) -> tuple[float, list[float]]:
    """The median milliseconds of a step, and each step's loss."""
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    torch.use_deterministic_algorithms(is_deterministic)
    with torch.device("cuda"):
        model = GPT2LMHeadModel(GPT2Config(n_layer=2))
    optimiser = torch.optim.AdamW(model.parameters())
    forward = torch.compile(model) if way == "compiled" else model
    times, losses = [], []
    for _ in range(10 if is_deterministic else 60):
        start = time.perf_counter()
        tokens = torch.randint(50257, (8, 256), device="cuda")
        with torch.autocast("cuda", torch.bfloat16, enabled=precision == "bfloat16"):
            loss = forward(tokens, labels=tokens).loss
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[len(times) // 3 :]), losses


def results_of(*launcher: str, mode: str) -> list[tuple[float, list[float]]]:
    # Atomic sums make even two plain runs differ, so the losses are compared in PyTorch's deterministic mode.
    settings = {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"} if mode == "--losses" else {}
    command = [*launcher, sys.executable, __file__, mode]
    return list(
        json.loads(
            subprocess.check_output(command, env=os.environ | settings).splitlines()[-1]
        )
    )


def compare(preflight_run: str) -> None:
    launchers = [(), (preflight_run, "--")]
    rounds = [
        [results_of(*each, mode="--time") for each in launchers] for _ in range(3)
    ]
    plain_losses, watched_losses = (
        results_of(*each, mode="--losses") for each in launchers
    )
    print(f"{'':20}{'plain, ms':>10}{'preflight-run':>15}  losses")
    for i, mode in enumerate(MODES):
        plain, watched = (
            statistics.median(each[side][i][0] for each in rounds) for side in (0, 1)
        )
        losses = "equal" if plain_losses[i][1] == watched_losses[i][1] else "DIFFER"
        print(f"{', '.join(mode):20}{plain:10.2f}{watched / plain:15.2f}  {losses}")


if __name__ == "__main__":
    if sys.argv[1] in ("--time", "--losses"):
        print(json.dumps([train(*mode, sys.argv[1] == "--losses") for mode in MODES]))
    else:
        compare(sys.argv[1])
