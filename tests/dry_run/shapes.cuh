// Kernels in the shapes that real ones have. Each takes an input, an output and sizes.
#pragma once

#include <cuda_fp16.h>
#include <mma.h>

#include <cstddef>

// A file uses only some of them.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wunused-function"
#endif

namespace shapes {

__device__ inline int global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

static __global__ void elementwise(const float* in, float* out, int n) {
  const int i = global_index();
  if (i < n) out[i] = 2 * in[i];
}

template <class Index>
__global__ void grid_stride(const float* in, float* out, Index n) {
  for (Index i = static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x; i < n;
       i += static_cast<Index>(blockDim.x) * gridDim.x)
    out[i] = in[i];
}

static __global__ void persistent_tiles(const float* in, float* out, int rows, int cols) {
  const int across = (cols + 31) / 32;
  for (int tile = blockIdx.x; tile < across * ((rows + 7) / 8); tile += gridDim.x) {
    const int row = tile / across * 8 + threadIdx.x / 32;
    const int col = tile % across * 32 + threadIdx.x % 32;
    if (row < rows && col < cols) out[col * rows + row] = in[row * cols + col];
  }
}

static __global__ void transpose(const float* in, float* out, int rows, int cols) {
  __shared__ float tile[32][33];
  const int x = blockIdx.x * 32 + threadIdx.x;
  const int y = blockIdx.y * 32 + threadIdx.x;
  for (int j = threadIdx.y; j < 32; j += blockDim.y) {
    if (x < cols && static_cast<int>(blockIdx.y * 32) + j < rows)
      tile[j][threadIdx.x] = in[(blockIdx.y * 32 + j) * cols + x];
  }
  __syncthreads();
  for (int j = threadIdx.y; j < 32; j += blockDim.y) {
    if (y < rows && static_cast<int>(blockIdx.x * 32) + j < cols)
      out[(blockIdx.x * 32 + j) * rows + y] = tile[threadIdx.x][j];
  }
}

static __global__ void laplacian(const float* in, float* out, int nx, int ny, int nz) {
  const int x = global_index();
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  const int z = blockIdx.z * blockDim.z + threadIdx.z;
  if (x >= nx || y >= ny || z >= nz) return;
  const std::size_t plane = static_cast<std::size_t>(nx) * ny;
  const std::size_t i = z * plane + static_cast<std::size_t>(y) * nx + x;
  out[i] = (x > 0 ? in[i - 1] : 0) + (x + 1 < nx ? in[i + 1] : 0) + (y > 0 ? in[i - nx] : 0) +
           (y + 1 < ny ? in[i + nx] : 0) + (z > 0 ? in[i - plane] : 0) + (z + 1 < nz ? in[i + plane] : 0);
}

static __global__ void warp_per_row(const float* in, float* out, int rows, int cols) {
  const int row = global_index() / warpSize;
  if (row >= rows) return;
  float sum = 0;
  for (int col = threadIdx.x % 32; col < cols; col += 32)
    sum += in[static_cast<std::size_t>(row) * cols + col];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0U, sum, step);
  if (threadIdx.x % 32 == 0) out[row] = sum;
}

static __global__ void block_per_row(const float* in, float* out, int cols) {
  extern __shared__ float partial[];
  const float* const row = in + static_cast<std::size_t>(blockIdx.x) * cols;
  float sum = 0;
  for (int col = threadIdx.x; col < cols; col += blockDim.x) sum += row[col];
  partial[threadIdx.x] = sum;
  for (unsigned half = blockDim.x / 2; half > 0; half >>= 1) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) out[blockIdx.x] = partial[0];
}

static __global__ void permuted_blocks(const float* in, float* out, int n) {
  const unsigned scattered = (blockIdx.x * 7919 + 13) % gridDim.x * blockDim.x + threadIdx.x;
  const unsigned reversed = (gridDim.x - 1 - blockIdx.x) * blockDim.x + (threadIdx.x ^ 5);
  float x = 0;
  if (scattered < static_cast<unsigned>(n)) x = in[scattered];
  if (reversed < static_cast<unsigned>(n)) out[reversed] = x;
}

// Blocks take tiles in groups of 8 rows, as matrix products do to share their cache.
static __global__ void grouped_tiles(const float* in, float* out, int rows, int cols) {
  const int down = (rows + 15) / 16;
  const int per_group = 8 * ((cols + 15) / 16);
  const int first = static_cast<int>(blockIdx.x) / per_group * 8;
  const int height = min(down - first, 8);
  const int row = (first + static_cast<int>(blockIdx.x) % per_group % height) * 16 + threadIdx.y;
  const int col = static_cast<int>(blockIdx.x) % per_group / height * 16 + threadIdx.x;
  if (row < rows && col < cols) out[row * cols + col] = in[row * cols + col];
}

static __global__ void halo(const float* in, float* out, int n, int radius) {
  extern __shared__ float window[];
  for (int j = threadIdx.x; j < static_cast<int>(blockDim.x) + 2 * radius; j += blockDim.x)
    window[j] = in[min(max(static_cast<int>(blockIdx.x * blockDim.x) + j - radius, 0), n - 1)];
  __syncthreads();
  float sum = 0;
  for (int d = -radius; d <= radius; ++d) sum += window[static_cast<int>(threadIdx.x) + radius + d];
  if (global_index() < n) out[global_index()] = sum;
}

static __global__ void convolution(const float* in, float* out, int height, int width, int size) {
  const int x = global_index();
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x > width - size || y > height - size) return;
  float sum = 0;
  for (int dy = 0; dy < size; ++dy) {
    for (int dx = 0; dx < size; ++dx) sum += in[(y + dy) * width + x + dx];
  }
  out[y * (width - size + 1) + x] = sum;
}

static __global__ void vectors_and_tail(const float* in, float* out, int n) {
  const int i = global_index();
  if (i < n / 4) reinterpret_cast<float4*>(out)[i] = reinterpret_cast<const float4*>(in)[i];
  if (i < n % 4) out[n / 4 * 4 + i] = in[n / 4 * 4 + i];
}

static __global__ void atomic_bins(const float* in, float* out, int n, int bins) {
  if (global_index() < n) atomicAdd(&out[global_index() % bins], in[global_index()]);
}

// The last copy takes only the bytes that there are, and those after it none.
static __global__ void async_copy(const float* in, float* out, int n) {
  __shared__ __align__(16) float staged[4 * 128];
  const int first = 4 * global_index();
  const int bytes = 4 * max(0, min(4, n - first));
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;\ncp.async.wait_all;" ::"r"(
                   static_cast<unsigned>(__cvta_generic_to_shared(staged + 4 * threadIdx.x))),
               "l"(in + first), "r"(bytes)
               : "memory");
#else
  for (int j = 0; j < bytes / 4; ++j) staged[4 * threadIdx.x + j] = in[first + j];
#endif
  if (first < n) out[first / 4] = staged[4 * threadIdx.x];
}

// Lanes from 16 on give addresses that ldmatrix.x2 does not use.
static __global__ void matrix_rows(const float* in, float* out, [[maybe_unused]] int pitch) {
  extern __shared__ __align__(16) unsigned char staged_rows[];
  unsigned a = 0;
  unsigned b = 0;
#if __CUDA_ARCH__ >= 750
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
               : "=r"(a), "=r"(b)
               : "r"(static_cast<unsigned>(
                   __cvta_generic_to_shared(staged_rows + static_cast<std::size_t>(threadIdx.x) * pitch))));
#endif
  out[threadIdx.x] = in[threadIdx.x] + static_cast<float>(a + b);
}

// out = in * in^T, a warp to each tile.
static __global__ void tensor_cores(const __half* in, float* out, int rows, int cols) {
  namespace wmma = nvcuda::wmma;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::col_major> b;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
  wmma::fill_fragment(sum, 0);
  for (int k = 0; k < cols; k += 16) {
    wmma::load_matrix_sync(a, in + blockIdx.y * 16 * cols + k, cols);
    wmma::load_matrix_sync(b, in + blockIdx.x * 16 * cols + k, cols);
    wmma::mma_sync(sum, a, b, sum);
  }
  wmma::store_matrix_sync(out + blockIdx.y * 16 * rows + blockIdx.x * 16, sum, rows, wmma::mem_row_major);
}

static __global__ void through_shuffle(const float* in, float* out, int rows) {
  const int row = __shfl_sync(~0U, global_index() / 32, 0);
  const int partner = __shfl_xor_sync(~0U, global_index(), 3);
  if (row < rows) out[row * 32 + threadIdx.x % 32] = in[partner];
}

static __global__ void through_float(const float* in, float* out, int n, float scale) {
  const int i = global_index();
  if (i < n) out[i] = in[static_cast<int>(floorf((static_cast<float>(i) + 0.5F) * scale))];
}

struct position {
  int row;
  int col;
};

static __device__ __noinline__ position position_of(int i, int cols) { return {i / cols, i % cols}; }
static __device__ __noinline__ void put(float* to, const position& at, int pitch, float x) {
  to[at.row * pitch + at.col] = x;
}

static __global__ void through_calls(const float* in, float* out, int rows, int cols, int pitch) {
  const position at = position_of(global_index(), cols);
  if (at.row < rows) put(out, at, pitch, in[global_index()]);
}

static __global__ void tiled_product(const float* in, float* out, int n) {
  __shared__ float a[16][16];
  __shared__ float b[16][16];
  const int row = blockIdx.y * 16 + threadIdx.y;
  const int col = blockIdx.x * 16 + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < n; k += 16) {
    a[threadIdx.y][threadIdx.x] =
        row < n && k + static_cast<int>(threadIdx.x) < n ? in[row * n + k + threadIdx.x] : 0;
    b[threadIdx.y][threadIdx.x] =
        col < n && k + static_cast<int>(threadIdx.y) < n ? in[(k + threadIdx.y) * n + col] : 0;
    __syncthreads();
    for (int j = 0; j < 16; ++j) sum += a[threadIdx.y][j] * b[j][threadIdx.x];
    __syncthreads();
  }
  if (row < n && col < n) out[row * n + col] = sum;
}

static __global__ void walks_a_pointer(const float* in, float* out, int each) {
  float sum = 0;
  const float* const first = in + static_cast<std::size_t>(global_index()) * each;
  for (const float* at = first; at != first + each; ++at) sum += *at;
  out[global_index()] = sum;
}

static __global__ void triangle(const float* in, float* out, int n) {
  const int row = global_index();
  if (row >= n) return;
  float sum = 0;
  for (int col = row; col >= 0; --col) sum += in[row * (row + 1) / 2 + col];
  out[row] = sum;
}

static __global__ void staged_ring(const float* in, float* out, int tiles) {
  extern __shared__ float stages[];
  float sum = 0;
  int stage = 0;
  for (int tile = 0; tile < tiles; ++tile) {
    stages[stage * blockDim.x + threadIdx.x] = in[tile * blockDim.x + threadIdx.x];
    __syncthreads();
    sum += stages[stage * blockDim.x];
    stage = stage == 2 ? 0 : stage + 1;
  }
  out[threadIdx.x] = sum;
}

struct layout {
  int rank;
  int lengths[4];
  int strides[4];
};

static __global__ void strided_copy(const float* in, float* out, int n, layout from) {
  if (global_index() >= n) return;
  int rest = global_index();
  int offset = 0;
  for (int axis = from.rank - 1; axis >= 0; --axis) {
    offset += rest % from.lengths[axis] * from.strides[axis];
    rest /= from.lengths[axis];
  }
  out[global_index()] = in[offset];
}

static __global__ void chunks(const float* in, float* out, long long n) {
  const long long each = (n + gridDim.x - 1) / gridDim.x;
  const long long end = min(n, (blockIdx.x + 1) * each);
  for (long long i = blockIdx.x * each + threadIdx.x; i < end; i += blockDim.x) out[i / 3] = in[i];
}

}  // namespace shapes
