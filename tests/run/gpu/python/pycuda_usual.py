"""PyCUDA's own operations at ragged sizes. All are right."""

import numpy
import pycuda.autoinit  # noqa: F401
from pycuda import cumath, curandom, gpuarray, tools
from pycuda.elementwise import ElementwiseKernel
from pycuda.reduction import ReductionKernel
from pycuda.scan import InclusiveScanKernel

pool = tools.DeviceMemoryPool()
results = []
for dtype in ("float32", "complex128"):
    x = gpuarray.to_gpu(numpy.arange(1, 10002).astype(dtype), allocator=pool.allocate)
    results += [
        2 * x + x,
        x[7:500] / x[8:501],
        gpuarray.sum(x),
        gpuarray.dot(x, x),
        abs(x),
    ]
x = gpuarray.arange(1001, dtype="float32")
indices = gpuarray.to_gpu(numpy.arange(1000, -1, -3, dtype="int32"))
results += [
    cumath.sin(x),
    gpuarray.max(x),
    x.astype("int32"),
    x.reverse(),
]
results += [gpuarray.if_positive(x - 5, x, -x), curandom.rand((7, 11)) >= 0]
y = gpuarray.empty_like(x)
ElementwiseKernel("float a, float* x, float* y", "y[i] = a * x[i]")(3, x, y)
squares = ReductionKernel("float32", "0", "a + b", "x[i] * x[i]", "float* x")
results += [y, squares(x), InclusiveScanKernel(numpy.int32, "a + b")(indices)]
pool.stop_holding()
print([f"{abs(each.get().sum()):.5g}" for each in results])
