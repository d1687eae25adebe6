// Some toolkits mark bsrmv as deprecated, but offer nothing else for this format.
#define DISABLE_CUSPARSE_DEPRECATED
#include <cusparse.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <preflight/preflight.cuh>
#include <stdexcept>
#include <string>

#include "matvec/suite/stencil_peers.hpp"
#include "matvec/support/cublas.hpp"

namespace pf = preflight;

namespace bench {
namespace {

constexpr double one = 1;
constexpr double zero = 0;

void require(cusparseStatus_t result) {
  if (result == CUSPARSE_STATUS_SUCCESS) return;
  throw std::runtime_error(std::string("cuSPARSE: ") + cusparseGetErrorString(result));
}

__global__ void repeat_blocks(const double* blocks, const int* choices, int block_size, double* values) {
  for (int i = threadIdx.x; i < block_size; i += blockDim.x) {
    values[std::size_t{blockIdx.x} * block_size + i] = blocks[choices[blockIdx.x] * block_size + i];
  }
}

__global__ void apply_directly(int side, int b, const pf::stencil_offset* offsets, int count,
                               const double* blocks, const double* x, double* y) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= side * side * b) return;
  double sum = 0;
  for (int k = 0; k < count; ++k) {
    const int row = index / b / side + offsets[k].row;
    const int col = index / b % side + offsets[k].col;
    if (row < 0 || row >= side || col < 0 || col >= side) continue;
    for (int j = 0; j < b; ++j) sum += blocks[(k * b + index % b) * b + j] * x[(row * side + col) * b + j];
  }
  y[index] = sum;
}

struct bsr_pattern {
  std::vector<int> row_starts{0};
  std::vector<int> columns;
  std::vector<int> choices;  // which of the stencil's blocks stands at each place
};

bsr_pattern pattern_of(const stencil_system& system) {
  const int side = system.side;
  const auto distance = [&](int k) { return system.offsets[k].row * side + system.offsets[k].col; };
  std::vector<int> by_column(system.offsets.size());
  std::iota(by_column.begin(), by_column.end(), 0);
  std::sort(by_column.begin(), by_column.end(), [&](int k, int l) { return distance(k) < distance(l); });

  bsr_pattern pattern;
  for (int cell = 0; cell < side * side; ++cell) {
    for (const int k : by_column) {
      const int row = cell / side + system.offsets[k].row;
      const int col = cell % side + system.offsets[k].col;
      if (row < 0 || row >= side || col < 0 || col >= side) continue;
      pattern.columns.push_back(cell + distance(k));
      pattern.choices.push_back(k);
    }
    pattern.row_starts.push_back(static_cast<int>(pattern.columns.size()));
  }
  return pattern;
}

class bsr_matrix {
 public:
  bsr_matrix(const stencil_system& system, const bsr_pattern& pattern)
      : b_(system.b),
        row_starts_(pattern.row_starts),
        columns_(pattern.columns),
        values_(columns_.size() * b_ * b_) {
    const device_array<int> choices(pattern.choices);
    pf::kernel<repeat_blocks>{}.configure(pf::grid(choices.size()), pf::block<64>(), stream())(
        system.blocks, choices.data(), b_ * b_, values_.data());
    pf::synchronize(stream());

    cusparseHandle_t handle = nullptr;
    require(cusparseCreate(&handle));
    handle_.reset(handle);
    cusparseMatDescr_t description = nullptr;
    require(cusparseCreateMatDescr(&description));
    description_.reset(description);
  }

  void multiply(cudaStream_t on, const double* x, double* y) const {
    require(cusparseSetStream(handle_.get(), on));
    const int cells = static_cast<int>(row_starts_.size()) - 1;
    const int stored = static_cast<int>(columns_.size());
    require(cusparseDbsrmv(handle_.get(), CUSPARSE_DIRECTION_ROW, CUSPARSE_OPERATION_NON_TRANSPOSE, cells,
                           cells, stored, &one, description_.get(), values_.data(), row_starts_.data(),
                           columns_.data(), b_, x, &zero, y));
  }

 private:
  int b_;
  device_array<int> row_starts_;
  device_array<int> columns_;
  device_array<double> values_;
  std::unique_ptr<cusparseContext, decltype(&cusparseDestroy)> handle_{nullptr, cusparseDestroy};
  std::unique_ptr<cusparseMatDescr, decltype(&cusparseDestroyMatDescr)> description_{nullptr,
                                                                                     cusparseDestroyMatDescr};
};

}  // namespace

stencil_product shifted_cublas_products(const stencil_system& system) {
  return [system](cudaStream_t on, const double* x, double* y) {
    const int b = system.b;
    const int pitch = system.side * b;
    for (std::size_t k = 0; k < system.offsets.size(); ++k) {
      // A batch has one product for each row of the field, over the cells whose input is inside it.
      const pf::stencil_offset offset = system.offsets[k];
      const int first = std::max(0, -offset.row) * pitch + std::max(0, -offset.col) * b;
      check(cublasDgemmStridedBatched(
                cublas(on), CUBLAS_OP_T, CUBLAS_OP_N, b, system.side - std::abs(offset.col), b, &one,
                system.blocks + k * b * b, b, 0, x + first + offset.row * pitch + offset.col * b, b, pitch,
                k == 0 ? &zero : &one, y + first, b, pitch, system.side - std::abs(offset.row)),
            "cublasDgemmStridedBatched");
    }
  };
}

stencil_product cusparse_bsr_product(const stencil_system& system) {
  const auto matrix = std::make_shared<const bsr_matrix>(system, pattern_of(system));
  return [matrix](cudaStream_t on, const double* x, double* y) { matrix->multiply(on, x, y); };
}

device_array<double> reference_product(const stencil_system& system, const double* x) {
  const device_array<pf::stencil_offset> offsets(system.offsets);
  device_array<double> y(system.unknowns());
  pf::kernel<apply_directly>{}.configure(pf::cover(y.size()), pf::block<256>(), stream())(
      system.side, system.b, offsets.data(), pf::narrow(offsets.size()), system.blocks, x, y.data());
  pf::synchronize(stream());
  return y;
}

}  // namespace bench
