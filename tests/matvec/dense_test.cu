#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <preflight/matvec.cuh>
#include <preflight/matvec/dense/candidates.hpp>
#include <random>
#include <set>
#include <type_traits>
#include <vector>

#include "matvec/guarded_array.cuh"
#include "matvec/known_gpus.hpp"

namespace linalg = pf::detail::linalg;

namespace {

struct dense_case {
  std::int64_t rows;
  std::int64_t cols;
  pf::matrix_layout layout;
  std::int64_t padding = 0;
  double alpha = 1;
  double beta = 0;
  int a_shift = 0;  // elements past an aligned address
  int x_shift = 0;
  int y_shift = 0;
  double slack = 1;  // for tiles that leave one thread a very long sum
};

// T's machine epsilon.
template <class T>
constexpr double epsilon = std::is_same_v<T, double>   ? 0x1p-52
                           : std::is_same_v<T, float>  ? 0x1p-23
                           : std::is_same_v<T, __half> ? 0x1p-10
                                                       : 0x1p-7;

template <class T, class Product>
void check_product(const dense_case& c, std::mt19937& random, const Product& product) {
  using scalar = typename pf::matvec<T>::scalar_type;
  const bool by_rows = c.layout == pf::row_major;
  INFO(c.rows, " x ", c.cols, ", row-major ", by_rows, ", padding ", c.padding, ", shifts ", c.a_shift, " ",
       c.x_shift);
  const std::int64_t lines = by_rows ? c.rows : c.cols;
  const std::int64_t length = by_rows ? c.cols : c.rows;
  const std::int64_t pitch = length + c.padding;

  const numbers entries = random_values<T>(lines * length, random);
  const numbers x = random_values<T>(c.cols, random);
  const numbers y = c.beta == 0 ? numbers(c.rows, not_a_number) : random_values<T>(c.rows, random);
  numbers a((lines - 1) * pitch + length, not_a_number);
  std::vector<long double> sums(c.rows);
  for (std::int64_t line = 0; line < lines; ++line) {
    for (std::int64_t i = 0; i < length; ++i) {
      const double entry = a[line * pitch + i] = entries[line * length + i];
      sums[by_rows ? line : i] += entry * x[by_rows ? i : line];
    }
  }
  expectation expected;
  for (std::int64_t row = 0; row < c.rows; ++row) {
    const double value = c.alpha * static_cast<double>(sums[row]) + (c.beta == 0 ? 0 : c.beta * y[row]);
    expected.values.push_back(value);
    expected.tolerances.push_back(epsilon<T> * std::abs(value) +
                                  32 * c.slack * epsilon<scalar> * std::sqrt(c.cols));
  }

  const guarded_array<T> device_a(a, c.a_shift);
  const guarded_array<T> device_x(x, c.x_shift);
  const auto run = [&] {
    const guarded_array<T> device_y(y, c.y_shift, 8);
    product(static_cast<scalar>(c.alpha), device_a.data(), device_x.data(), static_cast<scalar>(c.beta),
            device_y.data());
    return device_y.read();
  };
  const numbers first = run();
  expected.check(first);
  const bool repeats = run() == first;
  CHECK(repeats);
}

template <class T>
void check_product(const dense_case& c, std::mt19937& random) {
  const std::int64_t length = c.layout == pf::row_major ? c.cols : c.rows;
  check_product<T>(c, random, pf::matvec<T>(c.rows, c.cols, c.layout, length + c.padding));
}

dense_case random_case(std::mt19937& random) {
  constexpr double most_elements = 300000;
  const auto below = [&](unsigned limit) { return static_cast<int>(random() % limit); };
  dense_case c{random_size(20000, random), 0, below(2) == 0 ? pf::row_major : pf::col_major};
  c.cols = random_size(most_elements / static_cast<double>(c.rows), random);
  if (below(2) == 0) std::swap(c.rows, c.cols);
  const std::int64_t length = c.layout == pf::row_major ? c.cols : c.rows;
  if (below(2) == 0) {
    (c.layout == pf::row_major ? c.cols : c.rows) = linalg::round_up(length, 8);
    c.padding = 8 * below(2);
  } else {
    c.padding = below(2) * below(12);
    c.a_shift = below(8);
    c.x_shift = below(8);
  }
  c.y_shift = below(8);
  c.alpha = below(2) == 0 ? 1 : -0.75;
  c.beta = below(2) == 0 ? 0 : 0.5;
  return c;
}

}  // namespace

TYPE_TO_STRING(__half);
TYPE_TO_STRING(__nv_bfloat16);

TEST_CASE_TEMPLATE("matvec matches float64 and repeats bit for bit", T, float, double, __half,
                   __nv_bfloat16) {
  std::mt19937 random(sizeof(T) + std::is_same_v<T, __half>);
  for (int i = 0; i < 150; ++i) check_product<T>(random_case(random), random);

  // Large enough to be split between blocks, or to take the widest tiles.
  for (const pf::matrix_layout layout : {pf::row_major, pf::col_major}) {
    for (const dense_case& c : {dense_case{16, 65536, layout}, dense_case{5, 200003, layout, 0, 2, 1, 1, 3},
                                dense_case{65536, 16, layout}, dense_case{100003, 9, layout, 2},
                                dense_case{1025, 1027, layout}, dense_case{40, 3, layout, 5001, 1, 0, 1}}) {
      check_product<T>(c, random);
    }
  }
}

TEST_CASE("matvec takes every tiny shape at every alignment") {
  std::mt19937 random(1);
  for (const pf::matrix_layout layout : {pf::row_major, pf::col_major}) {
    for (const int rows : {1, 2, 7, 9, 20}) {
      for (const int cols : {1, 3, 8, 17}) {
        for (int shift = 0; shift < 8; ++shift) {
          check_product<__half>({rows, cols, layout, 0, 1, 0, shift, shift / 2}, random);
        }
      }
    }
  }
}

// The tiles for large matrices would otherwise need large tests.
TEST_CASE_TEMPLATE("every kernel gives a correct product in any tile", T, double, __nv_bfloat16) {
  using kernels = linalg::dense_kernels_of<T>;
  const linalg::product_call call{{"test", {}}, cudaStreamLegacy};
  const linalg::gpu_facts gpu =
      linalg::current_gpu(call.checker, reinterpret_cast<const void*>(&linalg::scale_vector<T>));
  constexpr int tiles_per_kernel = 5;
  std::mt19937 random(2);
  std::set<const linalg::dense_kernel*> tried;
  for (dense_case c :
       {dense_case{45, 16800, pf::row_major, 0, 2, 0.5}, dense_case{45, 16801, pf::row_major, 0, 2, 0.5},
        dense_case{45, 2040, pf::row_major, 0, 2, 0.5}, dense_case{45, 248, pf::row_major, 0, 2, 0.5},
        dense_case{45, 13, pf::row_major, 0, 2, 0.5}, dense_case{200, 2501, pf::col_major, 0, 2, 0.5},
        dense_case{201, 2501, pf::col_major, 0, 2, 0.5}}) {
    c.slack = 16;
    const bool by_rows = c.layout == pf::row_major;
    const std::int64_t length = by_rows ? c.cols : c.rows;
    const linalg::dense_problem problem{{by_rows ? c.rows : c.cols, length, length}, by_rows, sizeof(T)};
    std::map<const linalg::dense_kernel*, std::vector<linalg::dense_tile>> tiles;
    linalg::for_each_config(problem, gpu, [&](const linalg::dense_config& config) {
      const linalg::dense_tile tile = linalg::make_tile(config, problem, gpu.sms);
      tiles[std::find(std::begin(linalg::dense_kernels), std::end(linalg::dense_kernels), tile.kernel)]
          .push_back(tile);
    });
    for (const auto& of_kernel : tiles) {
      tried.insert(of_kernel.first);
      for (int i = 0; i < tiles_per_kernel; ++i) {
        const linalg::dense_tile& tile = of_kernel.second[random() % of_kernel.second.size()];
        INFO(name_of(tile));
        const linalg::tiled_plan<kernels> plan(problem, tile, gpu);
        check_product<T>(c, random, [&](auto... arguments) { plan.launch(call, arguments...); });
      }
    }
  }
  for (const linalg::dense_kernel& kernel : linalg::dense_kernels) {
    if (gpu.has_clusters() || kernel.reduction != linalg::split_reduction::cluster)
      CHECK(tried.count(&kernel) == 1);
  }
}
