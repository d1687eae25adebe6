"""Tests for pytest --preflight to judge. None fails by itself."""

import pytest
import torch
import triton
import triton.language as tl


@triton.jit
def fill(y):
    tl.store(y + tl.arange(0, 1024), 1.0)


@pytest.mark.parametrize("length", [1024, 1000, 900, 800, 2048])
def test_fill(length):
    fill[(1,)](torch.zeros(length, device="cuda"))


@triton.jit
def scatter(y, place):
    tl.store(y + tl.load(place), 1.0)


@pytest.mark.parametrize("place", [100, 99])
def test_scatter(place):
    scatter[(1,)](torch.zeros(100, device="cuda"), torch.tensor([place], device="cuda"))
