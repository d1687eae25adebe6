"""Programs for preflight-run to watch. The first argument names one; a second picks its right twin."""

import sys

SOURCE = r"""
extern "C" __global__ void reverse(float* values) {
  extern __shared__ float staged[];
  staged[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}
extern "C" __global__ void flip_columns(int* image) {
  volatile int scratch[PIXELS];
  scratch[threadIdx.x] = image[threadIdx.x];
  image[threadIdx.x] = scratch[blockIdx.x];
}
extern "C" __global__ void add_step(int* total, const int* const* step, int round) {
  *total += **step * round;
}
"""


def with_cupy(mistake: str, is_right: bool) -> None:
    import cupy

    pixels = 640 if is_right else 640 * 480
    module = cupy.RawModule(code=SOURCE, options=(f"-DPIXELS={pixels}",))
    reverse = module.get_function("reverse")
    values = cupy.zeros(1024, cupy.float32)
    if mistake == "missing_shared_size":
        reverse((1,), (1024,), (values,), shared_mem=4096 if is_right else 0)
    if mistake == "bytes_for_floats":
        reverse((1,), (12,), (values,), shared_mem=48 if is_right else 12)
    if mistake == "array_object":
        address = values.data.ptr if is_right else id(values)
        reverse((1,), (12,), (cupy.uint64(address),), shared_mem=48)
    if mistake == "large_shared":
        size = 13 * 32 * 32 * 8
        if is_right:
            reverse.max_dynamic_shared_size_bytes = size
        reverse((1,), (32,), (values,), shared_mem=size)
    if mistake == "huge_local_array":
        module.get_function("flip_columns")((1,), (640,), (values,))
    if mistake == "late_fault":
        total, ten = cupy.zeros(1, cupy.int32), cupy.full(1, 10, cupy.int32)
        for turn in (1, 2):
            address = ten.data.ptr if is_right or turn == 1 else 0xDEAD0000
            step = cupy.array([address], cupy.uint64)
            module.get_function("add_step")((1,), (1,), (total, step, cupy.int32(turn)))
            total.get()
    print(float((cupy.arange(100000, dtype=cupy.float64) * 2).sum()))


def train() -> None:
    import torch
    from torch import nn

    torch.manual_seed(1)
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
    for uses_half in (False, True):
        images = torch.randn(8, 3, 32, 32, device="cuda")
        labels = torch.randint(10, (8,), device="cuda")
        with torch.autocast("cuda", enabled=uses_half):
            loss = nn.functional.cross_entropy(layers(images) + words(labels), labels)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(layers.parameters(), 1.0)
        optimiser.step()
        print(bool(loss.isfinite()), labels.sort().values.unique().numel() > 0)


if __name__ == "__main__":
    if sys.argv[1] == "pytorch":
        train()
    else:
        with_cupy(sys.argv[1], len(sys.argv) > 2)
