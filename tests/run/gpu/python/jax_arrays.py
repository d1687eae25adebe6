"""JAX's kernels, and its arrays in a kernel of CuPy's. harness.py reads the comments."""

import cupy
import jax.numpy as jnp

fill = cupy.RawKernel(
    'extern "C" __global__ void fill(float* y) { y[threadIdx.x] = 1; }', "fill"
)
total = jnp.ones((100, 100)).sum(0) @ jnp.arange(100.0)
x = cupy.from_dlpack(jnp.zeros(1000).block_until_ready())
fill((1,), (1000,), (x,))
# finding: argument y \(float32, shape \(1000,\)\)
fill((1,), (1024,), (x,))
fill((1,), (1024,), (x.data.ptr,))
print(float(total))
