"""Training steps of mixed layers, eager and compiled, and one under the profiler. It prints the exact losses."""

import torch
from torch import nn

torch.manual_seed(1)
torch.use_deterministic_algorithms(True)
layers = nn.Sequential(
    nn.Conv2d(3, 16, 3),
    nn.BatchNorm2d(16),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Flatten(2),
    nn.Linear(225, 64),
    nn.TransformerEncoderLayer(64, 4, 128, batch_first=True),
    nn.Flatten(),
    nn.Linear(1024, 10),
).cuda()
words = nn.Embedding(10, 10).cuda()
optimiser = torch.optim.AdamW([*layers.parameters(), *words.parameters()])
losses = []


def step(model, uses_half):
    images = torch.randn(8, 3, 32, 32, device="cuda")
    labels = torch.randint(10, (8,), device="cuda")
    with torch.autocast("cuda", enabled=uses_half):
        loss = nn.functional.cross_entropy(model(images) + words(labels), labels)
    optimiser.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(layers.parameters(), 1.0)
    optimiser.step()
    losses.append((loss.item().hex(), labels.sort().values.unique().numel()))


step(layers, False)
with torch.profiler.profile():
    step(layers, True)
compiled = torch.compile(layers)
for _ in range(2):
    step(compiled, False)
print(losses)
