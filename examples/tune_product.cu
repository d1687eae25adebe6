// Tunes a product for this GPU once, and takes the stored result from then on. In CMake, link
// preflight::tune. usage: tune_product [rows cols]
#include <preflight/product_tuner.cuh>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "example.hpp"

int main(int argc, char** argv) try {
  const int rows =
      argc > 2 ? std::atoi(argv[1]) : 3000;  // NOLINT(bugprone-unchecked-string-to-number-conversion)
  const int cols =
      argc > 2 ? std::atoi(argv[2]) : 2000;  // NOLINT(bugprone-unchecked-string-to-number-conversion)
  pf::matvec<float> product(rows, cols, pf::col_major);
  const pf::buffer a(filled(rows * cols, 0.5F), rows * cols);
  const pf::buffer x(filled(cols, 2.0F), cols);
  const pf::buffer y(filled(rows, 0.0F), rows);

  const std::string file = "products.json";
  pf::product_tuner tuner(product);
  std::vector<pf::tuning> results;
  if (std::filesystem::exists(file)) results = tuner.load(file);
  const auto holds = [](const pf::tuning& result) { return !result.is_stale(); };
  if (std::none_of(results.begin(), results.end(), holds)) {
    results.push_back(tuner.tune(a, x, y));
    tuner.save(file);
  }
  for (const pf::tuning& result : results) std::cout << result;

  product(1, a, x, 0, y);
  pf::synchronize();
  return expect(y.data()[rows - 1], cols);
} catch (const pf::error& error) {
  return report(error);
}
