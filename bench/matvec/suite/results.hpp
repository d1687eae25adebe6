// The two benchmark groups, and what they hand to the chart.
#pragma once

#include <string>
#include <vector>

#include "matvec/support/dense_race.hpp"

namespace bench {

struct dense_result {
  std::string type;
  matrix_shape shape;
  dense_times microseconds;
  bool standard;  // one of the 60 cases that the summary and the chart cover
};

struct stencil_result {
  int side;
  int b;
  double microseconds;
  double cublas_microseconds;
  double cusparse_microseconds;
};

/// Each adds its rows to the benchmark. A row that runs appends to `results`.
void add_dense_cases(std::vector<dense_result>& results);
void add_stencil_cases(std::vector<stencil_result>& results);

/// Writes an SVG file.
void draw_chart(const std::string& path, const std::string& gpu, const std::vector<dense_result>& dense,
                const std::vector<stencil_result>& stencil);

}  // namespace bench
