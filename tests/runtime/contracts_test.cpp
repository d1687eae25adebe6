// Tests buffers and contracts, which are checked in every mode.
#include <preflight/preflight.cuh>
#include <runtime/fake_cuda.hpp>
#include <support/expect.hpp>

#include <vector>

namespace {

void product(const float* /*a*/, const float* /*x*/, float* /*y*/, int /*rows*/, int /*cols*/) {}
void image(void* /*pixels*/, long long /*width*/, long long /*height*/, pf::shared_span<int> /*row*/) {}

fake::kernel compiled_product{reinterpret_cast<const void*>(product), "product"};
fake::kernel compiled_image{reinterpret_cast<const void*>(image), "image"};

void product_needs(pf::needs& need, pf::buffer<const float> a, pf::buffer<const float> x, pf::buffer<float> y,
                   int rows, int cols) {
  need.apart(x, y);
  need.length(a, rows, cols);
  need.length(x, cols);
  need.length(y, rows);
  need.shared(cols);
  need.threads(rows);
  need.aligned(a, 16);
  need.that(cols % 4 == 0, "cols is a multiple of 4, 100%s");
}

void image_needs(pf::needs& need, pf::buffer<void> pixels, long long width, long long height,
                 pf::shared_span<int> row) {
  need.length(pixels, width, height, 4);
  need.threads(width, height);
  need.length(row, 16);
}

constexpr pf::kernel<product, pf::extern_shared<float>, pf::contract<product_needs>> product_kernel{};
constexpr pf::kernel<image, pf::contract<image_needs>> image_kernel{};

static_assert(std::is_same_v<decltype(product_kernel)::plan_type, pf::kernel<product>::plan_type>);

alignas(16) float memory[400];
float* const a = memory;
float* const x = memory + 320;
float* const y = memory + 330;

auto plan_for(int threads, int shared) {
  return product_kernel.configure(pf::grid(1), pf::block(threads), pf::shared<float>(shared));
}

TEST_CASE("each unmet requirement refuses with its code and its numbers, and nothing is launched") {
  const int before = compiled_product.launches;
  const auto plan = plan_for(40, 8);
  expect_refusal(
      plan.try_launch(pf::buffer(a, 319), x, y, 40, 8), pf::errc::pointer,
      {"product at contracts_test.cpp", "argument 1 has 1276 B (319 float)", "at least 1280 B (320 float)"});
  expect_refusal(plan_for(40, 7).try_launch(a, x, y, 40, 8), pf::errc::shared_memory, {"7 float", "8 float"});
  expect_refusal(plan_for(39, 8).try_launch(a, x, y, 40, 8), pf::errc::grid,
                 {"39 threads along x", "needs 40"});
  expect_refusal(plan.try_launch(a + 1, x, y, 40, 8), pf::errc::pointer, {"argument 1", "16 B"});
  expect_refusal(plan.try_launch(a, x, y, 40, 6), pf::errc::argument, {"cols is a multiple of 4, 100%s"});
  expect_refusal(plan.try_launch(pf::buffer(a, -1), x, y, 0, 0), pf::errc::pointer,
                 {"argument 1", "-1 elements"});
  expect_refusal(thrown_by([&] { plan(a, x, pf::buffer(y, 39), 40, 8); }), pf::errc::pointer, {"argument 3"});
  CHECK(compiled_product.launches == before);
  expect_ok(plan.try_launch(pf::buffer(a, 320), pf::buffer(x, 8), pf::buffer(y, 40), 40, 8));
  expect_ok(plan.try_launch(a, x, y, 40, 8));
  CHECK(compiled_product.launches == before + 2);
}

TEST_CASE("arguments that must be apart may be adjacent, but not overlap") {
  const auto plan = plan_for(40, 8);
  expect_refusal(plan.try_launch(a, y, y, 40, 8), pf::errc::pointer, {"argument 2", "overlaps argument 3"});
  expect_refusal(plan.try_launch(a, x, x + 7, 40, 8), pf::errc::pointer, {"overlaps"});
  expect_refusal(plan.try_launch(a, pf::buffer(x, 11), y, 40, 8), pf::errc::pointer, {"overlaps"});
  expect_ok(plan.try_launch(a, x, x + 8, 40, 8));
}

TEST_CASE("swapped axes, a short span and a product past 64 bits are refused") {
  const auto with = [](int across, int down, int row) {
    return image_kernel.configure(pf::cover(across, down), pf::block(8, 8), pf::shared<int>(row));
  };
  const pf::buffer pixels(memory, 64 * 8);
  expect_ok(with(64, 8, 16).try_launch(pixels, 64, 8));
  expect_refusal(with(8, 64, 16).try_launch(pixels, 64, 8), pf::errc::grid,
                 {"8 threads along x", "same order"});
  expect_refusal(with(64, 8, 15).try_launch(pixels, 64, 8), pf::errc::shared_memory,
                 {"shared_span 1", "16 int"});
  expect_refusal(with(64, 8, 16).try_launch(pixels, 1LL << 32, 1LL << 32), pf::errc::pointer,
                 {"73786976294838206464 B"});
}

TEST_CASE("a contract applies through a kernel_ref, a moved plan and a graph node") {
  const pf::kernel_ref<void(const float*, const float*, float*, int, int), pf::extern_shared<float>,
                       pf::contract<product_needs>>
      by_reference{product};
  const auto plan = by_reference.configure(pf::grid(1), pf::block(40), pf::shared<float>(8));
  const pf::buffer too_short(y, 39);
  expect_refusal(plan.on(cudaStreamPerThread).try_launch(a, x, too_short, 40, 8), pf::errc::pointer,
                 {"argument 3"});
  cudaGraphNode_t node = nullptr;
  expect_refusal(plan.try_add_node(node, fake::graph(), {}, a, x, too_short, 40, 8), pf::errc::pointer,
                 {"argument 3"});
  node = plan.add_node(fake::graph(), {}, a, x, pf::buffer(y, 40), 40, 8);
  expect_refusal(plan.try_update_node(fake::instance(), node, a, x, too_short, 40, 8), pf::errc::pointer,
                 {"argument 3"});
}

TEST_CASE("a buffer views a range, and keeps its bytes as const or void") {
  std::vector<double> values(5);
  const pf::buffer whole(values);
  const pf::buffer<const void> bytes = whole;
  CHECK((whole.data() == values.data() && whole.size() == 5 && bytes.size() == 40));
  CHECK(pf::buffer<int>().size() == 0);
}

}  // namespace
