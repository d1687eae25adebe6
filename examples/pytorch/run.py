"""Builds scale.cu as a PyTorch extension, and checks it against PyTorch."""

import importlib.util
import sys
from pathlib import Path

SKIPPED = 77  # CTest's SKIP_RETURN_CODE


def main() -> int:
    if importlib.util.find_spec("torch") is None:
        print("skipped: PyTorch is not installed")
        return SKIPPED
    import torch
    from torch.utils import cpp_extension

    if not torch.cuda.is_available():
        print("skipped: PyTorch has no GPU")
        return SKIPPED

    here = Path(__file__).resolve().parent
    cpp_extension.load(
        name="preflight_example",
        sources=[str(here / "scale.cu")],
        extra_include_paths=[str(here.parents[1] / "include")],
        extra_cuda_cflags=["-O2"],
        is_python_module=False,
    )
    scale = torch.ops.preflight_example.scale

    with torch.cuda.stream(torch.cuda.Stream()):
        for dtype in (torch.float64, torch.float32, torch.float16, torch.bfloat16):
            for count in (0, 10_000):
                values = torch.rand(count, device="cuda", dtype=dtype)
                expected = values * 0.5
                scale(values, 0.5)
                torch.testing.assert_close(values, expected)

    values = torch.ones(100, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        scale(values, 2.0)
    for _ in range(3):
        graph.replay()
    torch.testing.assert_close(values, torch.full_like(values, 8.0))

    try:
        scale(torch.ones(8, device="cuda", dtype=torch.float16), 1e6)
    except RuntimeError as refusal:
        print(refusal)
        return 0 if "argument 3 is 1000000" in str(refusal) else 1
    print("a factor that no half can hold was launched")
    return 1


if __name__ == "__main__":
    sys.exit(main())
