"""PyTorch itself: its profiler, its run-time compiler and Dynamo."""

from __future__ import annotations

import functools
import mmap
import os
import sys
from typing import Any

from .. import calls, library, sources
from . import torch_extensions


@functools.lru_cache(maxsize=1)
def _profiler_shares_cupti(torch: Any) -> bool:
    """Subscribers share CUPTI only if each uses the second version of its functions."""
    path = os.path.join(os.path.dirname(torch.__file__), "lib", "libtorch_cpu.so")
    with (
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as code,
    ):
        return code.find(b"cuptiActivityEnable_v2") >= 0


def hook_torch(torch: Any) -> None:
    def note_profiler(_: None, profile: Any) -> None:
        wants_gpu = torch.profiler.ProfilerActivity.CUDA in profile.kineto_activities
        if wants_gpu and not (library.shares_cupti() and _profiler_shares_cupti(torch)):
            library.print_note(
                b"torch.profiler starts here, and records no GPU activity: it cannot share this CUPTI with "
                b"preflight-run. Launches are still checked. Profile in a run of its own."
            )

    def add_lines(arguments: dict[str, Any]) -> None:
        options = list(arguments["nvcc_options"] or [])
        arguments["nvcc_options"] = options + sources.line_option(options)

    torch_extensions.hook_calls(torch)
    calls.after_calls(
        "torch", torch.autograd.profiler.profile, "_prepare_trace", note_profiler
    )
    utilities = sys.modules.get("torch.cuda._utils")
    if hasattr(utilities, "_nvrtc_compile"):
        calls.change_arguments("torch", utilities, "_nvrtc_compile", add_lines)


def hide_from_dynamo(trace_rules: Any) -> None:
    """torch.compile would trace the wrappers, and so take them out of the call."""
    trace_rules.add("preflight_cuda")
