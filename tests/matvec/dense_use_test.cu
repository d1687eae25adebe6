// What pf::matvec promises apart from its arithmetic: empty shapes, refusals, graphs and moves.
#include <cmath>
#include <cstdlib>
#include <preflight/matvec.cuh>
#include <utility>
#include <vector>

#include "matvec/guarded_array.cuh"

static bool is_checked() { return std::getenv("PREFLIGHT_CHECK") != nullptr; }

TEST_CASE("an empty matrix needs no pointers but y, which is still scaled") {
  for (const pf::matrix_layout layout : {pf::row_major, pf::col_major}) {
    CHECK_NOTHROW(pf::matvec<float>(0, 5, layout)(1, nullptr, nullptr, 1, nullptr));
    CHECK_NOTHROW(pf::matvec<float>(0, 0, layout)(1, nullptr, nullptr, 1, nullptr));

    const pf::matvec<float> no_cols(2, 0, layout);
    const guarded_array<float> y({2, 4}, 1, 1);
    no_cols(1, nullptr, nullptr, 0.5F, y.data());
    CHECK(y.read() == numbers{1, 2});
    const guarded_array<float> poisoned({not_a_number, not_a_number});
    no_cols(1, nullptr, nullptr, 0, poisoned.data());
    CHECK(poisoned.read() == numbers{0, 0});
  }
}

TEST_CASE("alpha = 0 reads neither the matrix nor x") {
  const guarded_array<float> poisoned(numbers(4, not_a_number));
  const guarded_array<float> y({2, 4});
  pf::matvec<float>(2, 2, pf::row_major)(0, poisoned.data(), poisoned.data(), 2, y.data());
  CHECK(y.read() == numbers{4, 8});
}

TEST_CASE("the error names a bad pointer, and y is untouched") {
  const pf::matvec<float> product(2, 3, pf::row_major);
  const guarded_array<float> a(numbers(6, 1));
  const guarded_array<float> x(numbers(3, 1));
  const guarded_array<float> y({7, 8});
  const auto* const misaligned = reinterpret_cast<const float*>(reinterpret_cast<const char*>(x.data()) + 2);
  const auto refused = [&](const float* from_a, const float* from_x, float* to, const char* words) {
    check_refused([&] { product(1, from_a, from_x, 0, to); }, pf::errc::pointer, words);
  };
  refused(nullptr, x.data(), y.data(), "a is a null pointer");
  refused(a.data(), nullptr, y.data(), "x is a null pointer");
  refused(a.data(), x.data(), nullptr, "y is a null pointer");
  refused(a.data(), misaligned, y.data(), "not aligned to its 4-byte elements");
  refused(a.data(), x.data(), x.data() + 1, "y overlaps x");
  refused(a.data(), x.data(), a.data() + 4, "y overlaps a");
  CHECK(y.read() == numbers{7, 8});
  CHECK(x.read() == numbers(3, 1));
}

TEST_CASE("y may lie in the matrix's padding") {
  const guarded_array<float> a({1, 2, 0, 0, 3, 4});
  const guarded_array<float> x({1, 10});
  pf::matvec<float>(2, 2, pf::row_major, 4)(1, a.data(), x.data(), 0, a.data() + 2);
  CHECK(a.read() == numbers{1, 2, 21, 43, 3, 4});
}

TEST_CASE("a split product is one graph node, replays, and survives a move") {
  constexpr int rows = 4;
  constexpr int cols = 1 << 19;
  const guarded_array<float> a(numbers(std::size_t{rows} * cols, 0.5));
  const guarded_array<float> x(numbers(cols, 2));
  for (const pf::matrix_layout layout : {pf::row_major, pf::col_major}) {
    const guarded_array<float> y(numbers(rows, 0));
    pf::matvec<float> original(rows, cols, layout);
    const captured_graph graph(
        [&](cudaStream_t stream) { original(1, a.data(), x.data(), 1, y.data(), stream); });
    CHECK(graph.nodes() == 1);
    const pf::matvec<float> moved = std::move(original);
    for (int i = 0; i < 3; ++i) graph.replay();
    moved(1, a.data(), x.data(), 1, y.data());
    CHECK(y.read() == numbers(rows, 4 * cols));
    // NOLINTNEXTLINE(bugprone-use-after-move): the mistake under test
    check_refused([&] { original(1, a.data(), x.data(), 1, y.data()); }, pf::errc::argument, "moved from");
  }
}

TEST_CASE("a NaN with every bit set survives the reduction between blocks") {
  constexpr int cols = 1 << 17;
  const guarded_array<double> a(numbers(cols, 1));
  const guarded_array<double> x(numbers(cols, 1));
  const guarded_array<double> y({0});
  const pf::matvec<double> product(1, cols, pf::row_major);
  REQUIRE_CUDA(cudaMemset(x.data(), 0xff, cols * sizeof(double)));
  product(1, a.data(), x.data(), 0, y.data());
  CHECK(std::isnan(y.read()[0]));
  product(1, a.data(), a.data(), 0, y.data());
  CHECK(y.read()[0] == cols);
}

TEST_CASE("a short buffer is refused at the caller's line, whichever kernel would run") {
  const guarded_array<float> a(numbers(7, 1));
  const guarded_array<float> x(numbers(3, 1));
  const guarded_array<float> y({7, 8});
  const pf::matvec<float> product(2, 3, pf::row_major, 4);
  const auto refused = [&](float alpha, int a_size, int x_size, int y_size, const std::string& words) {
    const auto call = [&] {
      product(alpha, pf::buffer(a.data(), a_size), pf::buffer(x.data(), x_size), 0,
              pf::buffer(y.data(), y_size));
    };
    check_refused(call, pf::errc::pointer, words);
    check_refused(call, pf::errc::pointer, " at dense_use_test.cu:");
  };
  refused(1, 6, 3, 2, "argument 2 has 24 B (6 float), and the kernel's contract needs at least 28 B");
  refused(1, 7, 2, 2, "argument 3 has 8 B");
  refused(1, 7, 3, 1, "argument 5 has 4 B");
  refused(0, 7, 3, 1, "argument 5 has 4 B");
  refused(1, 7, -3, 2, "argument 3 is a buffer of -3 elements");
  CHECK(y.read() == numbers{7, 8});
  product(1, pf::buffer(a.data(), 7), x.data(), 0, pf::buffer(y.data(), 2));
  CHECK(y.read() == numbers{3, 3});
}

TEST_CASE("a wrapper's call_site is named, and no refusal sets cudaGetLastError") {
  const pf::matvec<float> product(2, 3, pf::row_major);
  const guarded_array<float> memory(numbers(11, 1));
  float* const a = memory.data();
  const pf::call_site site("src/solver.cu", 41);
  check_refused([&] { product(1, a, nullptr, 0, a + 9, site); }, pf::errc::pointer,
                "matvec at solver.cu:41: x is");
  check_refused([&] { product(1, a, a + 6, 0, pf::buffer(a + 9, 1), cudaStreamLegacy, site); },
                pf::errc::pointer, " at solver.cu:41: argument 5");
  CHECK(cudaGetLastError() == cudaSuccess);
}

TEST_CASE("checked mode refuses host memory, and an allocation that is too short" *
          doctest::skip(!is_checked())) {
  const pf::matvec<float> product(256, 256, pf::row_major);
  const guarded_array<float> a(numbers(256 * 256, 1));
  const guarded_array<float> x(numbers(256, 1));
  const guarded_array<float> y(numbers(256, 1));
  std::vector<float> on_host(256);
  for (const float alpha : {0.0F, 1.0F})
    check_refused([&] { product(alpha, a.data(), x.data(), 0, on_host.data()); }, pf::errc::pointer,
                  "argument 5");
  check_refused([&] { product(1, a.data(), on_host.data(), 0, y.data()); }, pf::errc::pointer, "argument 3");
  check_refused([&] { product(1, a.data() + 1, x.data(), 0, y.data()); }, pf::errc::pointer, "argument 2");
}

// This test loses the context, and so runs in its own process.
TEST_CASE("alone: after a fault, a product is neither made nor launched" * doctest::skip()) {
  const pf::matvec<float> product(256, 256, pf::row_major);
  const guarded_array<float> x(numbers(256, 1));
  const guarded_array<float> y(numbers(256, 1));
  const auto* const junk = reinterpret_cast<const float*>(0xdead0000);
  product(1, junk, x.data(), 0, y.data());
  check_refused([] { pf::synchronize(); }, pf::errc::kernel_fault, "illegal");
  check_refused([&] { product(1, junk, x.data(), 0, y.data()); }, pf::errc::kernel_fault,
                "This launch was not made.");
  check_refused([] { return pf::matvec<float>(4, 1 << 20, pf::col_major); }, pf::errc::kernel_fault,
                "illegal");
  check_refused([] { return pf::block_stencil<float>(9, 9, 9, {{0, 0}}); }, pf::errc::kernel_fault,
                "illegal");
}
