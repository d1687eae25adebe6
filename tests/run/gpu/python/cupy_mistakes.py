"""CuPy's mistakes and their right twins. harness.py reads the comments."""

import pickle
import threading

import cupy
import numpy
from cupyx import jit

SOURCE = r"""
#include <cupy/complex.cuh>
typedef float scalar;
extern "C" __global__ void scale(float* __restrict__ x, float factor, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) x[i] *= factor;  // line: scale
}
extern "C" __global__ void twice(scalar* x) { x[threadIdx.x] *= 2; }
extern "C" __global__ void turn(complex<float>* z) { z[threadIdx.x] *= complex<float>(0, 1); }
extern "C" __global__ void reverse(float* values) {
  extern __shared__ float staged[];
  staged[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}
"""
module = cupy.RawModule(code=SOURCE)
scale = cupy.RawKernel(SOURCE, "scale")
twice, turn, reverse = map(module.get_function, ("twice", "turn", "reverse"))
two = numpy.float32(2)
short, rows = cupy.ones(1000, "float32"), cupy.ones((4, 1000), "float32")

scale((4,), (256,), (short, two, 1000))
# finding: argument x \(float32, shape \(1000,\)\), which has 4000 B .* 1024 float32. See <scale>
scale((4,), (256,), (short, two, 1024))
# finding: write .* argument x
scale((4,), (256,), (rows[1], two, 1001))
# finding: argument x \(float64, shape \(1000,\)\) is an array of float64, and the kernel takes float\*
scale((4,), (256,), (cupy.ones(1000), two, 1000))
# finding: argument factor is float64, and the kernel takes float: 8 B are given for 4 B
scale((4,), (256,), (short, 2.0, 1000))
# finding: argument x .* float64, and the kernel uses its elements as float32
twice((1,), (32,), (cupy.ones(32),))
twice((1,), (32,), (short,))
turn((1,), (32,), (cupy.ones(32, "complex64"),))
# finding: complex128, and the kernel takes complex<float>\*
turn((1,), (32,), (cupy.ones(32, "complex128"),))
# remark: argument x \(float32, shape \(1000, 4\)\) is not contiguous
scale((16,), (256,), (rows.T, two, 4000))
# finding: argument x, which has 4000 B
scale((4,), (256,), (short.data.ptr, two, 1024))
# finding: has 12 B. The launch needs at least 48 B
reverse((1,), (12,), (short,), shared_mem=12)
reverse((1,), (12,), (short,), shared_mem=48)

assert type(pickle.loads(pickle.dumps(scale))) is type(twice) is cupy.RawKernel
assert cupy.cuda.get_allocator() == cupy.get_default_memory_pool().malloc
assert scale.num_regs > 0

shifted = cupy.ElementwiseKernel(
    "raw float32 x, int32 by", "float32 y", "y = x[i + by]", "shifted"
)
shifted(rows.ravel(), 1, short)
# finding: read .* argument x \(float32, shape \(1000,\)\), which has 4000 B
shifted(short, 1, rows[0])


@jit.rawkernel()
def clear(target):
    target[jit.threadIdx.x] = 0


clear[1, 1000](rows[1])
# finding: write .* argument target \(float32, shape \(1000,\)\)
clear[1, 1024](rows[1])


def in_other_pools():
    for pool in (cupy.cuda.MemoryPool(), cupy.cuda.MemoryAsyncPool()):
        with cupy.cuda.using_allocator(pool.malloc):
            x = cupy.ones(1000, "float32")
            scale((4,), (256,), (x, two, 1000))
            # finding 2: read .* argument x .* 1001 float32
            scale((4,), (256,), (x, two, 1001))


thread = threading.Thread(target=in_other_pools)
thread.start()
thread.join()

try:
    # finding: 106496 B .*max_dynamic_shared_size_bytes
    reverse((1,), (32,), (short,), shared_mem=106496)
except cupy.cuda.driver.CUDADriverError:
    reverse.max_dynamic_shared_size_bytes = 106496
    reverse((1,), (32,), (short,), shared_mem=106496)
print(float(cupy.arange(1000).sum()))
