// Solves A u = f by conjugate gradients. A is a block stencil of a million unknowns that is never stored.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <preflight/matvec.cuh>
#include <random>
#include <vector>

namespace pf = preflight;

namespace {

constexpr int side = 250;
constexpr int b = 16;
constexpr int unknowns = side * side * b;

void check(cudaError_t result) {
  if (result != cudaSuccess) throw pf::error(pf::diagnose(result));
}

using device_vector = std::unique_ptr<double, cudaError_t (*)(void*)>;

device_vector upload(const std::vector<double>& values) {
  double* memory = nullptr;
  check(cudaMalloc(&memory, values.size() * sizeof(double)));
  device_vector owner(memory, cudaFree);
  check(cudaMemcpy(memory, values.data(), values.size() * sizeof(double), cudaMemcpyHostToDevice));
  return owner;
}

// y = alpha x + beta y
__global__ void combine(double alpha, const double* x, double beta, double* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = alpha * x[i] + beta * y[i];
}

struct stencil_matrix {
  std::vector<pf::stencil_offset> offsets;
  std::vector<double> blocks;
};

// Conjugate gradients needs a symmetric, positive definite matrix. Opposite offsets get transposed blocks,
// which makes it symmetric, and the diagonal outweighs the rest of its row, which makes it definite.
stencil_matrix make_matrix(std::mt19937& random) {
  std::uniform_real_distribution<double> coupling(-1, 0);
  stencil_matrix matrix{{{0, 0}}, std::vector<double>(13 * b * b)};
  const auto entry = [&](std::size_t k, int i, int j) -> double& {
    return matrix.blocks[(k * b + i) * b + j];
  };
  for (int i = 0; i < b; ++i) entry(0, i, i) = 1;

  for (const pf::stencil_offset offset :
       {pf::stencil_offset{0, 1}, {0, 2}, {1, -1}, {1, 0}, {1, 1}, {2, 0}}) {
    const std::size_t k = matrix.offsets.size();
    matrix.offsets.insert(matrix.offsets.end(), {offset, {-offset.row, -offset.col}});
    for (int i = 0; i < b; ++i) {
      for (int j = 0; j < b; ++j) {
        const double value = coupling(random);
        entry(k, i, j) = entry(k + 1, j, i) = value;
        entry(0, i, i) -= value;
        entry(0, j, j) -= value;
      }
    }
  }
  return matrix;
}

bool solve() {
  const auto update = pf::kernel<combine>{}.configure(pf::cover(unknowns), pf::block<256>());
  // From sm_90 on, a product can start to read its matrix while the kernel before it still runs.
  const bool can_overlap =
      pf::kernel<combine>{}.configure(pf::grid(1), pf::block(1), pf::overlap_previous()).status().ok();
  const auto overlap = pf::overlap_previous(can_overlap);

  // A dot product is a matrix-vector product with one row, and so is bitwise reproducible.
  const pf::matvec<double> one_row(1, unknowns, pf::row_major);
  const device_vector scalar = upload({0});
  const auto dot = [&](const device_vector& row, const device_vector& column, auto... options) {
    one_row(1, row.get(), column.get(), 0, scalar.get(), options...);
    double value = 0;
    check(cudaMemcpy(&value, scalar.get(), sizeof(value), cudaMemcpyDeviceToHost));
    return value;
  };

  std::mt19937 random(1);
  const stencil_matrix matrix = make_matrix(random);
  const pf::block_stencil<double> stencil(side, side, b, matrix.offsets);
  const device_vector blocks = upload(matrix.blocks);

  std::vector<double> load(unknowns);
  for (double& value : load) value = std::uniform_real_distribution<double>(0, 1)(random);
  const device_vector f = upload(load);
  const device_vector u = upload(std::vector<double>(unknowns));
  const device_vector residual = upload(load);
  const device_vector direction = upload(load);
  const device_vector image = upload(load);

  constexpr double tolerance = 1e-10;
  const double initial = dot(f, f);
  double squared = initial;
  int steps = 0;
  for (; steps < 1000 && std::sqrt(squared / initial) > tolerance; ++steps) {
    // No kernel writes the blocks, and the stencil does not write the direction. The second dot product reads
    // what the previous kernel writes, so it must not overlap with it.
    stencil(blocks.get(), direction.get(), image.get(), overlap);
    const double step = squared / dot(direction, image, overlap);
    update(step, direction.get(), 1.0, u.get(), unknowns);
    update(-step, image.get(), 1.0, residual.get(), unknowns);
    const double previous = squared;
    squared = dot(residual, residual);
    update(1.0, residual.get(), squared / previous, direction.get(), unknowns);
  }

  // The running residual drifts, so the answer is checked with a recomputed one.
  stencil(blocks.get(), u.get(), image.get());
  update(1.0, f.get(), -1.0, image.get(), unknowns);
  const double error = std::sqrt(dot(image, image) / initial);
  std::printf("%d unknowns, %d steps: |f - A u| / |f| = %.1e\n", unknowns, steps, error);
  return error < 10 * tolerance;
}

}  // namespace

int main() {
  try {
    return solve() ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const pf::error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    constexpr int skipped = 77;
    return error.status().code() == pf::errc::no_device ? skipped : EXIT_FAILURE;
  }
}
