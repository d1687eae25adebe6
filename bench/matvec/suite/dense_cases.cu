#include <cstdint>
#include <memory>
#include <preflight/matvec.cuh>
#include <string>
#include <utility>
#include <vector>

#include "matvec/suite/results.hpp"
#include "matvec/support/harness.hpp"

namespace bench {
namespace {

using size_list = std::vector<std::pair<std::int64_t, std::int64_t>>;

const size_list standard_sizes{{1024, 1024},  {4096, 4096},  {16384, 16384}, {4097, 4099},  {14336, 4096},
                               {4096, 14336}, {1048576, 16}, {1048576, 128}, {16, 1048576}, {128, 1048576}};

// Outside the standard set and mostly ragged, to show what other shapes can expect.
const size_list other_sizes{{768, 3072},   {1500, 1500},  {2999, 2501},  {8192, 8192},
                            {11008, 4096}, {50257, 768},  {1000, 60000}, {500000, 50},
                            {7, 3000000},  {250001, 333}, {40, 700001}};

template <class T>
void add_case_for(matrix_shape shape, bool standard, std::vector<dense_result>& results) {
  add_case(case_name<T>(standard ? "dense" : "other", shape), [=, &results](benchmark::State& state) {
    results.push_back({shape, benchmark_dense(state, dense_data<T>(shape), our_product<T>(shape)), standard});
  });
}

// Each product follows another, which does not write its matrix.
template <class T>
void add_overlap_case(matrix_shape shape) {
  add_case(case_name<T>("overlap", shape), [=](benchmark::State& state) {
    const dense_data<T> data(shape);
    const dense_product<T> overlapping = our_product<T>(shape, true);
    data.verify("the overlapping product", overlapping);
    const double microseconds = data.run(state, overlapping);
    state.counters["vs_in_turn"] = data.time(our_product<T>(shape)) / microseconds;
  });
}

}  // namespace

template <class T>
dense_product<T> our_product(matrix_shape shape, bool overlaps) {
  const auto product = std::make_shared<const preflight::matvec<T>>(
      shape.rows, shape.cols, shape.row_major ? preflight::row_major : preflight::col_major);
  return [=](cudaStream_t on, const T* a, const T* x, T* y) {
    (*product)(1, a, x, 0, y, on, preflight::overlap_previous(overlaps));
  };
}

template dense_product<__nv_bfloat16> our_product(matrix_shape, bool);
template dense_product<float> our_product(matrix_shape, bool);

void add_dense_cases(std::vector<dense_result>& results) {
  for (const bool standard : {true, false}) {
    for (const auto& [rows, cols] : standard ? standard_sizes : other_sizes) {
      for (const bool row_major : {true, false}) {
        add_case_for<__nv_bfloat16>({rows, cols, row_major}, standard, results);
        add_case_for<float>({rows, cols, row_major}, standard, results);
        add_case_for<double>({rows, cols, row_major}, standard, results);
      }
    }
  }
}

void add_overlap_cases() {
  if (!can_overlap()) return;
  for (const std::int64_t side : {1024, 4096}) {
    for (const bool row_major : {true, false}) {
      add_overlap_case<__nv_bfloat16>({side, side, row_major});
      add_overlap_case<float>({side, side, row_major});
    }
  }
}

}  // namespace bench
