// pf::product_tuner. Its comparison also checks every candidate tile against the built-in tile's result.
#include <preflight/product_tuner.cuh>

#include <algorithm>
#include <random>
#include <tune/scratch_file.hpp>
#include <vector>

#include "matvec/guarded_array.cuh"

namespace {

constexpr pf::timing_method brief{false, 0};

void check_all_passed(const pf::tuning& result) {
  CHECK(result.candidates().size() > 5);
  for (const pf::candidate_result& each : result.candidates())
    CHECK_MESSAGE(each.status.ok(), each.name, ": ", std::string(each.status.message()));
}

// The kernel, grid and block of the one launch that `call` makes.
template <class Call>
std::vector<std::uintptr_t> launch_of(const Call& call) {
  const cudaKernelNodeParams node = captured_graph(call).only_kernel();
  return {reinterpret_cast<std::uintptr_t>(node.func), node.gridDim.x, node.gridDim.y, node.blockDim.x,
          node.sharedMemBytes};
}

void replace_in(const scratch_file& file, const std::string& old, const std::string& with) {
  std::string text = text_of_file(file.path);
  REQUIRE(text.find(old) != std::string::npos);
  std::ofstream(file.path) << text.replace(text.find(old), old.size(), with);
}

// Makes the slowest candidate the winner of a file's only result.
std::string make_slowest_win(const scratch_file& file, const pf::tuning& result) {
  const auto is_faster = [](const pf::candidate_result& left, const pf::candidate_result& right) {
    return left.timing.microseconds < right.timing.microseconds;
  };
  std::string slowest =
      std::max_element(result.candidates().begin() + 1, result.candidates().end(), is_faster)->name;
  replace_in(file, "\"best\": \"" + result.best(), "\"best\": \"" + slowest);
  return slowest;
}

}  // namespace

TEST_CASE("a dense product uses the winner, after tuning and after loading") {
  constexpr int rows = 600;
  constexpr int cols = 1000;
  std::mt19937 random(1);
  const guarded_array<float> a(random_values<float>(rows * cols + 1, random));
  const guarded_array<float> x(random_values<float>(cols, random));
  const guarded_array<float> y(numbers(rows, 7));
  for (const pf::matrix_layout layout : {pf::row_major, pf::col_major}) {
    for (const int shift : {0, 1}) {
      const scratch_file file;
      const auto launch = [&](const pf::matvec<float>& product, int its_shift) {
        return launch_of(
            [&](cudaStream_t on) { product(1, a.data() + its_shift, x.data(), 0, y.data(), on); });
      };
      pf::matvec<float> tuned(rows, cols, layout);
      pf::product_tuner tuner(tuned);
      const pf::tuning result = tuner.tune(brief, pf::buffer(a.data() + shift, rows * cols),
                                           pf::buffer(x.data(), cols), pf::buffer(y.data(), rows));
      check_all_passed(result);
      CHECK(y.read() == numbers(rows, 7));
      tuner.save(file.path);

      pf::matvec<float> later(rows, cols, layout);
      const auto other_alignment = launch(later, 1 - shift);
      CHECK(pf::product_tuner(later).load(file.path).at(0).best() == result.best());
      CHECK(launch(later, shift) == launch(tuned, shift));

      const std::string slowest = make_slowest_win(file, result);
      CHECK(pf::product_tuner(later).load(file.path).at(0).best() == slowest);
      CHECK(launch(later, shift) != launch(tuned, shift));
      CHECK(launch(later, 1 - shift) == other_alignment);

      pf::matvec<float> other_shape(rows, cols - 4, layout);
      CHECK(pf::product_tuner(other_shape).load(file.path).empty());
    }
  }
}

TEST_CASE("a stencil is tuned too, and a result from another GPU is left alone") {
  constexpr int side = 70;
  for (const int b : {3, 21}) {
    const int size = side * side * b;
    std::mt19937 random(2);
    const guarded_array<float> blocks(random_values<float>(3 * b * b, random));
    const guarded_array<float> x(random_values<float>(size, random));
    const guarded_array<float> y(numbers(size, 0));
    const auto make = [&] { return pf::block_stencil<float>(side, side, b, {{0, 0}, {-1, 2}, {1, 0}}); };
    const auto launch = [&](const pf::block_stencil<float>& stencil) {
      return launch_of([&](cudaStream_t on) { stencil(blocks.data(), x.data(), y.data(), on); });
    };
    const scratch_file file;
    auto tuned = make();
    pf::product_tuner tuner(tuned);
    const pf::tuning result = tuner.tune(brief, pf::buffer(blocks.data(), 3 * b * b),
                                         pf::buffer(x.data(), size), pf::buffer(y.data(), size));
    check_all_passed(result);
    tuner.save(file.path);
    auto later = make();
    pf::product_tuner(later).load(file.path);
    CHECK(launch(later) == launch(tuned));

    make_slowest_win(file, result);
    pf::product_tuner(later).load(file.path);
    CHECK(launch(later) != launch(make()));
    replace_in(file, result.gpu(), "Another GPU");
    auto elsewhere = make();
    CHECK(pf::product_tuner(elsewhere).load(file.path).at(0).is_stale());
    CHECK(launch(elsewhere) == launch(make()));
  }
}

TEST_CASE("tuning refuses what a call would, and an empty product") {
  pf::matvec<float> product(4, 4, pf::row_major);
  const guarded_array<float> memory(numbers(24, 1));
  const auto part = [&](int first, int count) { return pf::buffer(memory.data() + first, count); };
  pf::product_tuner tuner(product);
  check_refused([&] { tuner.tune(part(0, 15), part(16, 4), part(20, 4)); }, pf::errc::pointer,
                "argument 2 has 60 B");
  check_refused([&] { tuner.tune(part(0, 16), part(16, 4), part(18, 4)); }, pf::errc::pointer,
                "y overlaps x");
  pf::matvec<float> empty(0, 4, pf::row_major);
  check_refused([&] { return pf::product_tuner(empty); }, pf::errc::argument, "the product is empty");
}
