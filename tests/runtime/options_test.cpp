// Tests every form of options and descriptors, and compares configure's fast path with the slow path.
#include <preflight/preflight.cuh>
#include <runtime/fake_cuda.hpp>
#include <support/expect.hpp>

#include <random>

namespace {

void plain(int* /*out*/) {}
void spanned(int* /*out*/, pf::shared_span<double, 128> /*wide*/, pf::shared_span<char> /*narrow*/) {}

const fake::kernel compiled_plain{reinterpret_cast<const void*>(plain), "plain", {40, 100, 0, 768}};
const fake::kernel compiled_spanned{reinterpret_cast<const void*>(spanned), "spanned", {16, 48}};

struct stream_view {
  cudaStream_t handle;
  cudaStream_t get() const { return handle; }
};

auto wrapper(int threads, pf::call_site at = {}) {
  return pf::kernel<plain>{}.configure(pf::grid(1), pf::block(threads), at);
}

TEST_CASE("a call_site names the wrapper's caller") {
  const pf::status refusal = wrapper(0).status();
  const int line = __LINE__ - 1;
  expect_refusal(refusal, pf::errc::block, {"plain at options_test.cpp:" + std::to_string(line) + ":"});
  expect_refusal(wrapper(0, {"dir/given.cu", 7}).status(), pf::errc::block, {"plain at given.cu:7:"});
}

TEST_CASE("a cached plan reports the site of each call") {
  const auto plan = pf::kernel<plain>{}.configure(pf::grid(1), pf::block(32));
  const pf::buffer<int> negative(static_cast<int*>(nullptr), -1);
  expect_refusal(plan.at({"dir/given.cu", 7}).try_launch(negative), pf::errc::pointer,
                 {"plain at given.cu:7:"});
  expect_refusal(plan.try_launch(negative), pf::errc::pointer, {"plain at options_test.cpp:"});
}

TEST_CASE("a set of options, and a stream behind get()") {
  const fake::stream stream{&fake::primary_context(fake::large)};
  const stream_view view{stream};
  const auto kept = pf::options(pf::options(pf::cover(1000), view), pf::shared<double>(3));
  const auto plan =
      pf::kernel<spanned>{}.configure(pf::block<256>(), kept, pf::shared<char>(5), pf::cluster(2));
  expect_ok(plan.status());
  CHECK(
      (plan.grid().x == 4 && plan.cluster().x == 2 && plan.registers() == 16 && plan.stream() == view.get()));
  CHECK(plan.shared_bytes() == 128 + 3 * 8 + 80);

  const auto other = wrapper(32);
  CHECK((other.cluster().x == 1 && other.stream() == nullptr && other.on(view).stream() == view.get()));
  CHECK((wrapper(0).cluster().x == 0 && wrapper(0).registers() == 0));
}

TEST_CASE("a kernel_ref is deduced from a function or a descriptor, and drops no trait") {
  constexpr pf::kernel<plain, pf::max_threads<64>, pf::extern_shared<float>> described{};
  const pf::kernel_ref from_function{plain};
  const pf::kernel_ref from_descriptor{described};
  static_assert(std::is_same_v<decltype(from_function), const pf::kernel_ref<void(int*)>>);
  static_assert(
      std::is_same_v<decltype(from_descriptor),
                     const pf::kernel_ref<void(int*), pf::max_threads<64>, pf::extern_shared<float>>>);
  static_assert(!std::is_convertible_v<decltype(described), pf::kernel_ref<void(int*), pf::max_threads<64>>>);
  static_assert(!std::is_convertible_v<pf::kernel<plain>, pf::kernel_ref<void(float*)>>);
  const pf::kernel_ref<void(int*), pf::extern_shared<float>, pf::max_threads<64>> reordered = described;

  expect_ok(from_function.configure(pf::grid(1), pf::block(128)).try_launch(nullptr));
  expect_ok(from_descriptor.configure(pf::grid(1), pf::block(64), pf::shared<float>(1)).try_launch(nullptr));
  expect_refusal(reordered.configure(pf::grid(1), pf::block(128), pf::shared<float>(1)).status(),
                 pf::errc::block, {"max_threads<64>"});
}

TEST_CASE("throw_if_failed throws a failed status") {
  expect_ok(thrown_by([] { pf::status().throw_if_failed(); }));
  expect_refusal(thrown_by([] { wrapper(0).status().throw_if_failed(); }), pf::errc::block, {"block.x is 0"});
}

// min_occupancy(0) constrains nothing, but forces the slow path.
template <class Kernel, class... Options>
bool matches_slow_path(const Kernel& kernel, const Options&... options) {
  const pf::call_site at;
  const auto expected = kernel.configure(options..., pf::min_occupancy(0), at);
  for (int pass = 0; pass < 2; ++pass) {
    const auto plan = kernel.configure(options..., at);
    const dim3 sizes[2][2] = {{plan.grid(), plan.block()}, {expected.grid(), expected.block()}};
    REQUIRE(std::string(plan.status().message()) == expected.status().message());
    REQUIRE(std::memcmp(sizes[0], sizes[1], sizeof(sizes[0])) == 0);
    REQUIRE(plan.shared_bytes() == expected.shared_bytes());
  }
  return static_cast<bool>(expected);
}

TEST_CASE("the fast path matches the slow path") {
  std::mt19937 random(4);
  const auto one_of = [&](std::initializer_list<long long> values) {
    return values.begin()[random() % values.size()];
  };
  int passed = 0;
  constexpr int rounds = 3000;
  for (int round = 0; round < rounds; ++round) {
    cudaSetDevice(static_cast<int>(random() % 2));
    const long long along_x = one_of({1, 7, 1000, 5000, 70000, 0, -1, 2147483647, 2147483648, 1LL << 32 | 1});
    const long long along_y = one_of({1, 1, 1, 1, 9, 65535, 65536, 131071, 0});
    const long long along_z = one_of({1, 1, 1, 1, 1, 3, 65536});
    const auto block = pf::block(one_of({1, 32, 32, 64, 96, 256, 1024, 2080, 1LL << 32 | 32, 0}),
                                 one_of({1, 1, 2}), one_of({1, 1, 1, 4, 129}));
    const long long count = one_of({0, 1, 100, 100, 25319, 25320, 58087, 58088, -1, 1LL << 32});
    const auto overlap = pf::overlap_previous(random() % 4 == 0);
    passed +=
        matches_slow_path(pf::kernel<plain, pf::extern_shared<float>>{}, pf::cover(along_x, along_y, along_z),
                          block, pf::shared<float>(count), overlap);
    passed += matches_slow_path(
        pf::kernel<plain, pf::threads_power_of_two, pf::extern_shared<float, pf::per_thread<100>>>{},
        pf::grid(along_x, along_y, along_z), block);
    passed += matches_slow_path(pf::kernel<plain, pf::exact_block<32, 2>>{},
                                pf::cover(along_x, along_y, along_z), overlap);
    passed += matches_slow_path(pf::kernel<spanned>{}, pf::grid(along_x), block, pf::shared<double>(count),
                                pf::shared<char>(along_y));
    if (round % 50 == 0)
      matches_slow_path(pf::kernel<plain, pf::threads_power_of_two>{}, pf::cover(along_x), pf::auto_block());
  }
  CHECK(passed > rounds / 2);
  CHECK(passed < 3 * rounds);
}

}  // namespace
