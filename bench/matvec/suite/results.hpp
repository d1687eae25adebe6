// The benchmark groups, and the results that they pass to the summary and the chart.
#pragma once

#include <string>
#include <vector>

#include "matvec/suite/suite.hpp"
#include "matvec/support/dense_benchmark.hpp"

namespace bench {

struct dense_result {
  matrix_shape shape;
  dense_times microseconds;
  bool standard;  // one of the 60 cases that the chart covers
};

struct stencil_result {
  int b;
  double microseconds;  // in double
  double float_microseconds;
  double floor_microseconds;
};

struct peer_result {
  std::string peer;
  double speed_over;  // ours over the peer's
};

struct suite_results {
  std::vector<dense_result> dense;
  std::vector<stencil_result> stencil;
  std::vector<peer_result> peers;
};

/// Each adds its rows to the benchmark. A row that runs appends to `results`.
void add_dense_cases(std::vector<dense_result>& results);
void add_stencil_cases(std::vector<stencil_result>& results);
void add_overlap_cases();
void add_peer_cases(const std::vector<dense_peer>& peers, std::vector<peer_result>& results);

/// pf::matvec<T> as a callable (stream, a, x, y). T is float, double or __nv_bfloat16.
template <class T>
dense_product<T> our_product(matrix_shape shape, bool overlaps = false);

/// "<group>/float/row/4096x4096"
template <class T>
std::string case_name(const std::string& group, matrix_shape shape) {
  const char* const type = sizeof(T) == 2 ? "/bf16" : sizeof(T) == 4 ? "/float" : "/double";
  return group + type + (shape.row_major ? "/row/" : "/col/") + std::to_string(shape.rows) + "x" +
         std::to_string(shape.cols);
}

/// Writes an SVG file.
void draw_chart(const std::string& path, const std::string& gpu, const suite_results& results);

}  // namespace bench
