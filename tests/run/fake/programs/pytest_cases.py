"""Tests for pytest --preflight to judge. None fails by itself."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
import triton


@triton.jit
def fill(y):
    """extern "C" __global__ void fill(float* y) { y[threadIdx.x] = 0; }"""


@pytest.mark.parametrize("length", [128, 100, 110, 120, 120, 128])  # noqa: PT014 (a repeat must fail again)
def test_fill(length):
    fill(128, torch.Tensor(length))


@pytest.mark.xfail(strict=True)
def test_known():
    fill(128, torch.Tensor(1))


@pytest.fixture(scope="module")
def waiting():
    command = [
        "sh",
        "-c",
        'read go; exec "$0" "$1" bare',
        sys.executable,
        Path(__file__).with_name("one_launch.py"),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        yield process


def test_older_child(waiting):
    waiting.communicate(b"go\n")


def test_child():
    subprocess.run(
        [sys.executable, Path(__file__).with_name("one_launch.py")], check=True
    )
