"""Launches after which CuPy cannot go on. The argument names one."""

import sys

import cupy

SOURCE = r"""
extern "C" __global__ void add_step(int* total, const int* const* step, int round) { *total += **step * round; }
extern "C" __global__ void flip_columns(int* image) {
  volatile int scratch[640 * 480];
  scratch[threadIdx.x] = image[threadIdx.x];
  image[threadIdx.x] = scratch[blockIdx.x];
}
"""
add_step = cupy.RawKernel(SOURCE, "add_step")
total, ten = cupy.zeros(640, cupy.int32), cupy.full(1, 10, cupy.int32)
step = cupy.array([ten.data.ptr], cupy.uint64)
add_step((1,), (1,), (total, step, 1))
if sys.argv[1] == "array_object":
    add_step((1,), (1,), (cupy.uint64(id(total)), step, 1))
if sys.argv[1] == "too_few":
    add_step((1,), (1,), (total, step))
if sys.argv[1] == "huge_local_array":
    cupy.RawKernel(SOURCE, "flip_columns")((1,), (640,), (total,))
if sys.argv[1] == "late_fault":
    add_step((1,), (1,), (total, cupy.array([0xDEAD0000], cupy.uint64), 2))
total.get()
