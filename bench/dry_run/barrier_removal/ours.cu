// Launches the kernels of this project that have barriers. The argument chooses which.
#include <dry_run/shapes.cuh>
#include <matvec/sweep/tiled_matvec.cuh>
#include <preflight/matvec.cuh>

#include <string_view>
#include <vector>

namespace pf = preflight;

int main(int argc, char** argv) {
  constexpr std::size_t count = 1 << 23;
  float* a = nullptr;
  if (argc != 2 || cudaMalloc(&a, 3 * count * sizeof(float)) != cudaSuccess) return 2;
  float* const x = a + count;
  float* const y = x + count;
  std::vector<float> data(2 * count);
  for (std::size_t i = 0; i < data.size(); ++i) data[i] = static_cast<float>(i % 1009);
  cudaMemcpy(a, data.data(), data.size() * sizeof(float), cudaMemcpyHostToDevice);
  const std::string_view which = argv[1];
  if (which == "shapes") {
    shapes::transpose<<<dim3(3, 4), dim3(32, 8)>>>(a, y, 100, 77);
    shapes::block_per_row<<<5, 128, 512>>>(a, y, 777);
    shapes::halo<<<4, 256, 270 * 4>>>(a, y, 1000, 7);
    shapes::tiled_product<<<dim3(7, 7), dim3(16, 16)>>>(a, y, 100);
    shapes::staged_ring<<<1, 128, 3 * 128 * 4>>>(a, y, 100);
    pf::kernel<bench::tiled_matvec<8, 2, 4096>>{}.configure(pf::grid(4), pf::block(256),
                                                            pf::shared<float4>(1024))(a, x, y, 60, 10000);
  }
  for (const auto& [rows, cols] :
       {std::pair(3, 100000), std::pair(100, 5000), std::pair(3000, 70), std::pair(700, 700)}) {
    if (which == "rows") pf::matvec<float>(rows, cols, pf::row_major)(1.0F, a, x, 0.0F, y);
    if (which == "columns") pf::matvec<float>(rows, cols, pf::col_major)(1.0F, a, x, 0.0F, y);
  }
  for (const int size : {3, 16, 40}) {
    if (which == "stencil")
      pf::block_stencil<float>(20, 30, size, {{0, 0}, {0, 1}, {0, -1}, {1, 0}, {-1, 0}})(a, x, y);
  }
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 3;
}
