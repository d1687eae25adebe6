"""PyCUDA's mistakes and their right twins. harness.py reads the comments."""

import contextlib
import sys

import numpy
import pycuda.autoinit  # noqa: F401
from pycuda import driver, gpuarray, tools
from pycuda.compiler import DynamicSourceModule, SourceModule

SOURCE = """
__global__ void scale(float* x, float factor, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) x[i] *= factor;  // line: scale
}
__global__ void reverse(float* values) {
  extern __shared__ float staged[];
  staged[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}
"""
module = SourceModule(SOURCE)
scale, reverse = module.get_function("scale"), module.get_function("reverse")
sizes = {"grid": (4, 1), "block": (256, 1, 1)}
two, count = numpy.float32(2), numpy.int32(1000)
short, doubles = gpuarray.zeros(1000, "float32"), gpuarray.zeros(1000, "float64")

if sys.argv[1:] == ["no_shared"]:
    reverse(gpuarray.zeros(1024, "float32"), block=(1024, 1, 1))

scale(short, two, count, **sizes)
# finding: argument x \(float32, shape \(1000,\)\), which has 4000 B .* 1024 float32. See <scale>
scale(short, two, numpy.int32(1024), **sizes)
# finding: write .* argument x
scale(gpuarray.zeros((4, 1000), "float32")[1], two, numpy.int32(1001), **sizes)
# finding: argument x .* is an array of float64, and the kernel takes float\*
scale(doubles, two, count, **sizes)
# finding: array of float64
scale(driver.InOut(numpy.ones(1000)), two, count, **sizes)
scale(driver.InOut(numpy.ones(1000, "float32")), two, count, **sizes)
# finding: argument factor is int32, and the kernel takes float
scale(short, numpy.int32(2), count, **sizes)

allocation = driver.mem_alloc(8000)
driver.memcpy_htod(allocation, numpy.ones(1000))
# finding: array of float64
scale(allocation, two, count, **sizes)
driver.memcpy_htod(allocation, numpy.ones(2000, "float32"))
scale(allocation, two, count, **sizes)

pool = tools.DeviceMemoryPool()
pooled = gpuarray.zeros(1000, "float32", allocator=pool.allocate)
scale(pooled, two, count, **sizes)
# finding: read .* argument x .* 1001 float32
scale(pooled, two, numpy.int32(1001), **sizes)

reverse.prepare("P")
# finding: has 12 B. The launch needs at least 48 B
reverse.prepared_call((1, 1), (12, 1, 1), short.gpudata, shared_size=12)
reverse.prepared_call((1, 1), (12, 1, 1), short.gpudata, shared_size=48)
scale.prepare("Pfi")
scale.prepared_async_call((4, 1), (256, 1, 1), driver.Stream(), short.gpudata, 2, 1000)
# finding: array of float64
scale.prepared_call((4, 1), (256, 1, 1), doubles.gpudata, 2, 1000)

linked = DynamicSourceModule(SOURCE).get_function("scale")
linked(short, two, count, **sizes)
# finding: argument x \(float32, shape \(1000,\)\), which has 4000 B .*<scale>
linked(short, two, numpy.int32(1024), **sizes)
# finding: the kernel takes 3 arguments in 16 B, and the launch gives 12 B
scale(short, two, **sizes)
with contextlib.suppress(driver.Error):
    # finding: the kernel takes 3 arguments in 16 B, and the launch gives 20 B
    scale(short, two, count, count, **sizes)
print(short.get().sum())
del pooled, pool, linked  # PyCUDA aborts if these outlive their context
