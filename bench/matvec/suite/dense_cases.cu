#include <cstdint>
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
void add_case_for(const std::string& type, matrix_shape shape, bool standard,
                  std::vector<dense_result>& results) {
  const std::string name = (standard ? "dense/" : "other/") + type + (shape.row_major ? "/row/" : "/col/") +
                           std::to_string(shape.rows) + "x" + std::to_string(shape.cols);
  add_case(name, [=, &results](benchmark::State& state) {
    const preflight::matvec<T> product(shape.rows, shape.cols,
                                       shape.row_major ? preflight::row_major : preflight::col_major);
    const auto multiply = [&](cudaStream_t on, const T* a, const T* x, T* y) { product(1, a, x, 0, y, on); };
    results.push_back({type, shape, race_dense(state, dense_data<T>(shape), multiply), standard});
  });
}

}  // namespace

void add_dense_cases(std::vector<dense_result>& results) {
  for (const bool standard : {true, false}) {
    for (const auto& [rows, cols] : standard ? standard_sizes : other_sizes) {
      for (const bool row_major : {true, false}) {
        add_case_for<__nv_bfloat16>("bf16", {rows, cols, row_major}, standard, results);
        add_case_for<float>("float", {rows, cols, row_major}, standard, results);
        add_case_for<double>("double", {rows, cols, row_major}, standard, results);
      }
    }
  }
}

}  // namespace bench
