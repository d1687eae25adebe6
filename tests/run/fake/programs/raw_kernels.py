"""The types that CuPy, PyCUDA and Numba pass. harness.py reads the comments."""

import cupy
import numpy
from cupy import ndarray
from numba.cuda.dispatcher import CUDADispatcher
from pycuda import _driver, compiler, driver

SOURCE = r"""
#include <cuda_fp16.h>
typedef float real;
typedef int index_type;
struct pair { float value; int key; };
#define AT threadIdx.x
// __global__ void scale(double* in_a_comment, double factor, int count)
extern "C" {
__global__ void __launch_bounds__(128) scale(float* __restrict__ x /* in, out */, const float factor, int count) {
  if (AT < count) x[AT] *= factor;  // line: scale
}
__global__ void aliased(real* x, real factor) { x[AT] *= factor; }
__global__ void gather(const index_type* index, float y[]) { y[AT] = index[AT] * 3; }
__global__ void count_up(unsigned int* counts, size_t step) { atomicAdd(counts + AT, step); }
__global__ void flip_sign(unsigned* bits) { bits[AT] ^= 1u << 31; }
__global__ void untyped(void* x, unsigned char* y) { ((float*)x)[AT] += y[AT]; }
__global__ void pairs(pair* x) { x[AT].value += 1; }
__global__ void vectors(float4* x) { x[AT].x += x[AT].y; }
__global__ void move(const uint4* from, uint4* to) { to[AT] = from[AT]; }
__global__ void copy(const float* from, float* to) { to[AT] = from[AT]; }
__global__ void ones(float* x) { x[AT] = 1; }
__global__ void halves(__half* x) { x[AT] = __hadd(x[AT], x[AT]); }
__global__ void strided(float* x, int stride) { x[AT * stride] = 0; }
}
__global__ void mangled(long long* x) { x[AT] = 0; }
"""


def of(dtype):
    return ndarray(32, dtype)


def kernel(name):
    return cupy.RawKernel(SOURCE, name)


scale, two = kernel("scale"), numpy.float32(2)
scale(128, ndarray(100, "float32"), two, 100)
# finding: argument x \(float32, shape \(100,\)\), which has 400 B .* 101 float32. See <scale>
scale(128, ndarray(100, "float32"), two, 101)
kept = ndarray(100, "float32")
# finding: argument x, which has 400 B
scale(128, kept.data.ptr, two, 101)
# finding: argument x \(float64, shape \(32,\)\) is an array of float64, and the kernel takes float\*
scale(8, of("float64"), two, 8)
# finding: array of int32
scale(8, of("int32"), two, 8)
scale(8, of("uint8"), two, 8)
scale(8, of("complex64"), two, 8)
# finding: argument factor is float64, and the kernel takes float: 8 B are given for 4 B
scale(8, of("float32"), 2.0, 8)
# finding: argument factor is int64, and the kernel takes float\.
scale(8, of("float32"), 2, 8)
scale(8, of("float32"), 0, numpy.uint32(8))
# finding: argument count is float32, and the kernel takes int\.
scale(8, of("float32"), two, two)
# finding: argument count is int64, .* does not fit
scale(8, of("float32"), two, 2**31)
# finding: argument count .* is an array of int32, and the kernel takes int: 8 B are given for 4 B
scale(8, of("float32"), two, of("int32"))
# finding: argument x is float64, and the kernel takes float\*
scale(8, 1.5, two, 8)
# finding: the kernel takes 3 arguments, and the call gives 2
scale(8, of("float32"), two)
# remark: argument x \(float32, shape \(32,\)\) is not contiguous
scale(8, ndarray(32, "float32", step=2), two, 8)
kernel("strided")(8, ndarray(32, "float32", step=2), 2)

kernel("aliased")(8, of("float32"), two)
# finding: float64, and the kernel uses its elements as float32
kernel("aliased")(8, of("float64"), two)
# finding: argument factor is int32, and the kernel takes float32
kernel("aliased")(8, of("float32"), numpy.int32(2))
kernel("gather")(8, of("uint32"), of("float32"))
# finding: argument index .* int64, and the kernel uses its elements as int32
kernel("gather")(8, of("int64"), of("float32"))
# finding: argument y .* float16, and the kernel takes float\*
kernel("gather")(8, of("int32"), of("float16"))
kernel("count_up")(8, of("int32"), 1)
# finding: float32, and the kernel takes unsigned int\*
kernel("count_up")(8, of("float32"), 1)
# finding: argument step is int32, and the kernel takes size_t: 4 B are given for 8 B
kernel("count_up")(8, of("uint32"), numpy.int32(1))
kernel("flip_sign")(8, of("float32"))
kernel("untyped")(8, of("float64"), of("float32"))
kernel("pairs")(8, of("float64"))
kernel("vectors")(8, of("float32"))
# finding: float64, and the kernel takes float4\*
kernel("vectors")(8, of("float64"))
kernel("move")(4, of("float16"), of("float16"))
kernel("copy")(8, of("int32"), of("int32"))
# finding: argument from .* int32, and the kernel takes float\*
kernel("copy")(8, of("int32"), of("float32"))
# finding: argument from .* float64, and the kernel takes float\*
kernel("copy")(8, of("float64"), of("float64"))
# finding: int32, and the kernel takes float\*
kernel("ones")(8, of("int32"))
kernel("halves")(8, of("float16"))
# finding: float32, and the kernel takes __half\*
kernel("halves")(8, of("float32"))
kernel("mangled")(8, of("int64"))
# finding: argument x .* int32, and the kernel takes long long\*
kernel("mangled")(8, of("int32"))

PLAIN = """
__global__ void window(float* x, int first, int count) { if (threadIdx.x < count) x[first + threadIdx.x] += 1; }  // line: window
__global__ void stage(float* x) { extern __shared__ float s[]; s[threadIdx.x] = 1; __syncthreads(); x[0] = s[1]; }
"""
module = compiler.SourceModule(PLAIN)
window, stage = module.get_function("window"), module.get_function("stage")
pooled = _driver.DeviceMemoryPool().allocate(400)
window(pooled, numpy.int32(92), numpy.int32(8), block=8)
# finding: argument x, which has 400 B .*See <window>
window(pooled, numpy.int32(93), numpy.int32(8), block=8)
# finding: argument first is int64, and the kernel takes int: 8 B are given for 4 B\.
window(pooled, numpy.int64(1), numpy.int32(8), block=8)
# finding: argument count is int64, and the kernel takes int: 8 B are given for 4 B\.
window(pooled, numpy.int32(1), numpy.int64(8), block=8)
driver.memcpy_htod(pooled, numpy.ones(50))
# finding: argument x \(float64, shape \(50,\)\) is an array of float64
window(pooled, numpy.int32(0), numpy.int32(8), block=8)
window(
    pooled, numpy.int32(0), numpy.int32(8), block=8
)  # a kernel may since have written floats
window.arg_format, stage.arg_format = "P2i", "P"
window.prepared_call(1, 8, pooled, 0, 8)
stage.prepared_call(1, 12, pooled, shared_size=48)
# finding: has 12 B. The launch needs at least 48 B
stage.prepared_call(1, 12, pooled, shared_size=12)


@CUDADispatcher
def clear(target):
    """extern "C" __global__ void clear(long item, float* data, long length, long step) { data[threadIdx.x] = 0; }"""


clear(8, numpy.ones(8, "float32"))
# finding: argument target \(float32, shape \(7,\)\)
clear(8, numpy.ones(7, "float32"))
print("done")
