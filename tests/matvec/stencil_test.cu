#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <preflight/matvec.cuh>
#include <preflight/matvec/stencil/candidates.hpp>
#include <random>
#include <tuple>
#include <vector>

#include "matvec/guarded_array.cuh"
#include "matvec/known_gpus.hpp"

namespace linalg = pf::detail::linalg;

namespace {

using offset_list = std::vector<pf::stencil_offset>;

struct stencil_case {
  int rows;
  int cols;
  int b;
  offset_list offsets;
  int shift = 0;  // elements past an aligned address
};

offset_list diamond() {
  offset_list offsets;
  for (int row = -2; row <= 2; ++row) {
    for (int col = std::abs(row) - 2; col <= 2 - std::abs(row); ++col) offsets.push_back({row, col});
  }
  return offsets;
}

// Repeats are allowed, and likely.
offset_list random_offsets(std::size_t count, std::mt19937& random) {
  offset_list offsets(count);
  for (pf::stencil_offset& offset : offsets)
    offset = {static_cast<int>(random() % 9) - 4, static_cast<int>(random() % 9) - 4};
  return offsets;
}

numbers reference(const stencil_case& c, const numbers& blocks, const numbers& x) {
  numbers y(x.size());
  for (int cell = 0; cell < c.rows * c.cols; ++cell) {
    for (std::size_t k = 0; k < c.offsets.size(); ++k) {
      const int row = cell / c.cols + c.offsets[k].row;
      const int col = cell % c.cols + c.offsets[k].col;
      if (row < 0 || row >= c.rows || col < 0 || col >= c.cols) continue;
      for (int i = 0; i < c.b; ++i) {
        double sum = 0;
        for (int j = 0; j < c.b; ++j)
          sum += blocks[(k * c.b + i) * c.b + j] * x[(row * c.cols + col) * c.b + j];
        y[cell * c.b + i] += sum;
      }
    }
  }
  return y;
}

template <class T, class Apply>
void check_product(const stencil_case& c, std::mt19937& random, const Apply& apply) {
  INFO(c.rows, " x ", c.cols, ", b ", c.b, ", ", c.offsets.size(), " offsets, shift ", c.shift);
  const numbers blocks = random_values<T>(c.offsets.size() * c.b * c.b, random);
  const numbers x = random_values<T>(c.rows * c.cols * c.b, random);
  const double tolerance =
      2.0 * std::numeric_limits<T>::epsilon() * static_cast<double>(c.offsets.size() * c.b);
  const guarded_array<T> device_blocks(blocks, c.shift);
  const guarded_array<T> device_x(x, c.shift);
  const guarded_array<T> device_y(numbers(x.size(), not_a_number), c.shift, 8);
  apply(device_blocks.data(), device_x.data(), device_y.data());
  expectation{reference(c, blocks, x), numbers(x.size(), tolerance)}.check(device_y.read());
}

template <class T>
void check_product(const stencil_case& c, std::mt19937& random) {
  check_product<T>(c, random, pf::block_stencil<T>(c.rows, c.cols, c.b, c.offsets));
}

template <class T>
linalg::stencil_problem problem_of(const stencil_case& c) {
  linalg::stencil_problem problem{c.rows, c.cols, c.b, sizeof(T), 0, {}};
  for (const pf::stencil_offset& offset : c.offsets) problem.offsets[problem.count++] = offset;
  return problem;
}

template <class T>
linalg::gpu_facts this_gpu() {
  return linalg::current_gpu({"test", {}}, linalg::stencil_kernels_of<T>::any_kernel());
}

template <class T>
void check_tile(const stencil_case& c, const linalg::stencil_tile& tile, std::mt19937& random) {
  INFO(name_of(tile));
  const linalg::tiled_plan<linalg::stencil_kernels_of<T>> plan(problem_of<T>(c), tile, this_gpu<T>());
  check_product<T>(c, random,
                   [&](auto... arrays) { plan.launch({{"test", {}}, cudaStreamLegacy}, arrays...); });
}

}  // namespace

TEST_CASE_TEMPLATE("block_stencil matches float64 for every b", T, float, double) {
  std::mt19937 random(sizeof(T));
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  for (int b = 1; b <= 64; ++b) {
    const int side = 6 + 200 / b;
    check_product<T>({up_to(side), up_to(side), b, random_offsets(up_to(49), random), up_to(4) - 1}, random);
    check_product<T>({up_to(side), up_to(side), b, diamond()}, random);
  }
}

TEST_CASE_TEMPLATE("block_stencil takes thin, tiny and large fields", T, float, double) {
  std::mt19937 random(3);
  for (const stencil_case& c :
       {stencil_case{1, 1, 64, random_offsets(49, random)}, stencil_case{1, 3001, 3, diamond()},
        stencil_case{3001, 1, 8, diamond()}, stencil_case{2, 3, 5, {{4, -4}}}, stencil_case{9, 9, 6, {}},
        stencil_case{700, 901, 2, diamond()}, stencil_case{1100, 901, 1, diamond()},
        stencil_case{3, 3, 4, {}}, stencil_case{150, 131, 16, diamond()}}) {
    check_product<T>(c, random);
  }
}

TEST_CASE_TEMPLATE("block_stencil works in the tiles of a small GPU", T, float, double) {
  linalg::gpu_facts small = t4;
  small.sms = 2;  // so that tiles are as large as they get
  std::mt19937 random(4);
  offset_list widest = random_offsets(47, random);
  widest.insert(widest.end(), {{-4, -4}, {4, 4}});
  for (const stencil_case& c : {stencil_case{30, 31, 32, diamond()}, stencil_case{9, 11, 64, widest},
                                stencil_case{20, 11, 45, widest, 1}, stencil_case{41, 70, 4, widest},
                                stencil_case{300, 200, 1, widest}, stencil_case{130, 120, 4, diamond()}}) {
    check_tile<T>(c, choose_tile(problem_of<T>(c), small), random);
  }
}

TEST_CASE_TEMPLATE("every kernel gives a correct stencil, with each way of loading", T, float, double) {
  linalg::gpu_facts gpu = this_gpu<T>();
  gpu.sms = 2;
  std::mt19937 random(6);
  for (const int b : {1, 2, 3, 4, 5, 6, 7, 8, 9, 14, 17, 24, 31, 34, 46, 55, 64}) {
    const stencil_case c{11 + 120 / b, 14 + 150 / b, b, diamond(), b % 3};
    std::map<std::tuple<int, int, bool, bool, bool>, std::vector<linalg::stencil_tile>> kinds;
    for_each_tile(problem_of<T>(c), gpu, [&](const linalg::stencil_tile& tile) {
      kinds[{tile.kernel.slots, tile.kernel.outputs, tile.kernel.in_fragments(), tile.chunk > 0,
             tile.uses_bulk_copies}]
          .push_back(tile);
    });
    for (const auto& kind : kinds) check_tile<T>(c, kind.second[random() % kind.second.size()], random);
  }
}

TEST_CASE_TEMPLATE("a NaN or an infinity in the field reaches only the cells that read it", T, float,
                   double) {
  for (const int b : {1, 2, 3, 4, 5, 9}) {
    const stencil_case c{11, 12, b, diamond()};
    const numbers blocks(c.offsets.size() * b * b, 1);
    numbers x(c.rows * c.cols * b, 1);
    x[(3 * c.cols + 3) * b] = not_a_number;
    x[(8 * c.cols + 8) * b] = std::numeric_limits<double>::infinity();
    const guarded_array<T> device_blocks(blocks);
    const guarded_array<T> device_x(x);
    const guarded_array<T> y(numbers(x.size(), 0));
    pf::block_stencil<T>(c.rows, c.cols, b, c.offsets)(device_blocks.data(), device_x.data(), y.data());
    const numbers got = y.read();
    const auto same = [](double left, double right) {
      return left == right || (std::isnan(left) && std::isnan(right));
    };
    CHECK_MESSAGE(std::equal(got.begin(), got.end(), reference(c, blocks, x).begin(), same), "b is ", b);
  }
}

TEST_CASE("block_stencil is one graph node") {
  std::mt19937 random(5);
  const stencil_case c{40, 50, 20, diamond()};
  const pf::block_stencil<double> stencil(c.rows, c.cols, c.b, c.offsets);
  check_product<double>(c, random, [&](const double* blocks, const double* x, double* y) {
    const captured_graph graph([&](cudaStream_t stream) { stencil(blocks, x, y, stream); });
    CHECK(graph.nodes() == 1);
    graph.replay();
  });
}

TEST_CASE("block_stencil names a bad pointer, and needs none for an empty field") {
  const pf::block_stencil<float> stencil(1, 2, 1, {{0, 0}});
  const guarded_array<float> input({1, 2, 3});
  const guarded_array<float> y({7, 8});
  const auto refused = [&](const float* blocks, const float* x, float* to, const char* words) {
    check_refused([&] { stencil(blocks, x, to); }, pf::errc::pointer, words);
  };
  refused(nullptr, input.data(), y.data(), "blocks is a null pointer");
  refused(input.data(), nullptr, y.data(), "x is a null pointer");
  refused(input.data(), input.data(), nullptr, "y is a null pointer");
  refused(input.data(), y.data(), y.data(), "y overlaps x");
  refused(y.data() + 1, input.data(), y.data(), "y overlaps blocks");
  CHECK(y.read() == numbers{7, 8});
  CHECK_NOTHROW(pf::block_stencil<float>(0, 5, 4, diamond())(nullptr, nullptr, nullptr));
}
