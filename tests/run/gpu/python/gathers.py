"""A gather in the framework that the argument names, with one index just past its table."""

import sys

import numpy

right, wrong = numpy.array([0, 299]), numpy.array([0, 300])

if sys.argv[1] == "cupy":
    import cupy

    SOURCE = """extern "C" __global__ void gather(const float* table, const long long* rows, float* out) {
      out[threadIdx.x] = table[rows[threadIdx.x]];
    }"""
    kernel = cupy.RawKernel(SOURCE, "gather")
    table, out = cupy.arange(300, dtype="float32"), cupy.zeros(2, "float32")
    for rows in (right, wrong):
        kernel((1,), (2,), (table, cupy.asarray(rows), out))
        print(out[1])
else:
    numpy.row_stack = numpy.vstack  # numba-cuda 0.30 needs what NumPy 2.5 lacks
    from numba import cuda

    @cuda.jit
    def gather(table, rows, out):
        out[cuda.threadIdx.x] = table[rows[cuda.threadIdx.x]]

    table = cuda.to_device(numpy.arange(300, dtype="float32"))
    out = cuda.device_array(2, "float32")
    for rows in (right, wrong):
        gather[1, 2](table, cuda.to_device(rows), out)
        print(out.copy_to_host()[1])
