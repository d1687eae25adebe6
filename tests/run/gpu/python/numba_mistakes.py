"""Numba's mistakes and their right twins. harness.py reads the comments."""

import numpy

numpy.row_stack = numpy.vstack  # numba-cuda 0.30 needs what NumPy 2.5 lacks

from numba import cuda


@cuda.jit(cache=True)
def add_one(source, target):
    i = cuda.grid(1)
    if i < source.size:
        target[i] = source[i] + 1  # line: store


@cuda.jit
def clear(x):
    x[cuda.grid(1)] = 0  # line: clear


@cuda.jit
def transpose(a, b):
    row, column = cuda.grid(2)
    if row < a.shape[0] and column < a.shape[1]:
        b[column, row] = a[row, column]


@cuda.jit("void(float32[:])")
def double(x):
    x[cuda.grid(1)] *= 2


short, whole = (cuda.to_device(numpy.ones(n, "float32")) for n in (1000, 1024))
rows = cuda.to_device(numpy.ones((4, 1000), "float32"))
clear[4, 256](whole)
# finding: argument x \(float32, shape \(1000,\)\), which has 4000 B .* 1024 float32. See <clear>
clear[4, 256](short)
# finding: argument x \(float64, shape \(1000,\)\)
clear[4, 256](numpy.ones(1000))
# finding: write .* argument x
clear[4, 256](rows[1])
add_one[4, 256](short, short)
add_one[4, 256](short[::2], whole[::-1])
# finding: argument target .*<store>
add_one[4, 256](whole, whole[:1000])
transpose[(1, 63), (16, 16)](rows, cuda.device_array((1000, 4), "float32"))
double[1, 32](whole)
# finding: array of float64, and the kernel was compiled for float32
double[1, 32](cuda.to_device(numpy.ones(32)))
short[3:9] = 2
print(cuda.reduce(lambda a, b: a + b)(short))
