// A winner runs only where it was shown to be right, and tuning leaves the user's memory unchanged.
#include <support/mapping_driver.hpp>
#include <tune/gpu/common.cuh>

namespace {

__global__ void by_fours(const float* in, float* out, int n) {
  for (int i = 4 * global_index(); i < 4 * global_index() + 4 && 4 * global_index() < n; ++i)
    out[i] = 2 * in[i];
}

TEST_CASE("at a new size, a winner that would overrun or leave something out falls back to the reference") {
  const filled_array<float> in(ramp()), out(ramp(0));
  const auto choice_at = [&](int n, const auto& kernel, const auto& options) {
    doubling tuner("twice");
    tuner.add("slow", pf::kernel<twice<30>>{}, cover_n).add("fast", kernel, options);
    REQUIRE(tuner.tune(in.all(), out.all(), 4096).best() == "fast");
    std::string first = tuner.choice(in.get(), out.get(), n);
    CHECK(tuner.choice(in.get(), out.get(), n) == first);
    return first;
  };
  const auto rounded_down = [](auto, auto, int n) {
    return pf::options(pf::grid(n / 128), pf::block<128>());
  };
  const auto quarter = [](auto, auto, int n) {
    return pf::options(pf::cover((n + 3) / 4), pf::block<128>());
  };
  CHECK(choice_at(4000, pf::kernel<twice<0>>{}, cover_n) == "fast");
  CHECK(choice_at(3968, pf::kernel<twice<0>>{}, rounded_down) == "fast");
  CHECK(choice_at(4000, pf::kernel<twice<0>>{}, rounded_down) == "slow");
  CHECK(choice_at(4000, pf::kernel<by_fours>{}, quarter) == "fast");
  CHECK(choice_at(4093, pf::kernel<by_fours>{}, quarter) == "slow");
}

__global__ void by_vectors(const float* in, float* out, int n) {
  if (4 * global_index() >= n) return;
  const float4 four = __ldg(reinterpret_cast<const float4*>(in) + global_index());
  reinterpret_cast<float4*>(out)[global_index()] = {2 * four.x, 2 * four.y, 2 * four.z, 2 * four.w};
}

TEST_CASE("at the size that it won, a winner is skipped if a pointer is misaligned for it") {
  const filled_array<float> in(ramp()), out(ramp(0));
  doubling tuner("twice");
  tuner.add("slow", pf::kernel<twice<30>>{}, cover_n).add("fast", pf::kernel<by_vectors>{}, cover_n);
  tuner.tune(in.all(), out.all(), 4096);
  for (const int offset : {0, 1, 4, 2, 0})
    CHECK(tuner.choice(in.get() + offset, out.get(), 4096) == (offset % 4 == 0 ? "fast" : "slow"));
}

struct picture {
  int width;
  int height;
};

template <int Microseconds>
__global__ void twice_each(const float* in, float* out, picture size) {
  spin(Microseconds);
  const int at = static_cast<int>(blockIdx.y) * size.width + global_index();
  if (global_index() < size.width) out[at] = 2 * in[at];
}

TEST_CASE("sizes in a struct count, and so do holes between rows") {
  const filled_array<float> in(ramp()), out(ramp(0));
  const auto with_rounding = [](int up) {
    return [=](auto, auto, picture size) {
      return pf::options(pf::grid((size.width + up) / 32, size.height), pf::block<32>());
    };
  };
  pf::tuner<void(const float*, float*, picture)> tuner("rows");
  tuner.add("slow", pf::kernel<twice_each<30>>{}, with_rounding(31))
      .add("fast", pf::kernel<twice_each<0>>{}, with_rounding(0));
  REQUIRE(tuner.tune(in.all(), out.all(), picture{64, 64}).best() == "fast");
  for (int round = 0; round < 2; ++round) {
    CHECK(tuner.choice(in.get(), out.get(), picture{64, 64}) == "fast");
    CHECK(tuner.choice(in.get(), out.get(), picture{70, 64}) == "slow");
    CHECK(tuner.choice(in.get(), out.get(), picture{96, 50}) == "fast");
  }
}

// This sleeps instead of calling spin, because inputs are not varied for a kernel whose loop may never end.
template <int Microseconds, int Power>
__global__ void raise(const float* in, float* out, int n) {
  __nanosleep(1000 * Microseconds);
  if (const int i = global_index(); i < n) out[i] = Power == 2 ? in[i] * in[i] : in[i];
}

TEST_CASE("inputs that are all 0, 1 or NaN do not let a wrong candidate win") {
  for (const float each : {0.0F, 1.0F, std::numeric_limits<float>::quiet_NaN()}) {
    INFO(each);
    const filled_array<float> in(std::vector<float>(length, each)), out(ramp());
    doubling tuner("square");
    tuner.add("slow", pf::kernel<raise<300, 2>>{}, cover_n).add("right", pf::kernel<raise<30, 2>>{}, cover_n);
    tuner.add("copy", pf::kernel<raise<0, 1>>{}, cover_n);
    const pf::tuning result = tuner.tune(in.all(), out.all(), length);
    CHECK(result.best() == "right");
    CHECK(!result_of(result, "copy").status.ok());
    CHECK(out.read() == ramp());
  }
}

struct __attribute__((packed)) packed {
  int n;
  float* data;
};

struct item {
  float* data;
};

__device__ float calls_made;

__global__ void add_packed(packed given) { given.data[global_index()] += 1; }
__global__ void add_at(CUdeviceptr address) {
  reinterpret_cast<float*>(address)[global_index()] += 1;  // NOLINT(performance-no-int-to-ptr)
}
__global__ void add_through(const item* table) { table->data[global_index()] += 1; }
__global__ void skip_table(const item* /*table*/) {}
__global__ void count_call(float* data) { data[global_index()] = atomicAdd(&calls_made, 1) >= 0 ? 1 : 0; }

const auto one_block = [](auto) { return pf::options(pf::grid(1), pf::block<128>()); };

// Neither tune nor measure may change the data.
template <auto Kernel, class Parameter, class Given>
void tune_and_measure(const Given& given) {
  pf::tuner<void(Parameter)>("add")
      .add("first", pf::kernel<Kernel>{}, one_block)
      .add("same", pf::kernel<Kernel>{}, one_block)
      .tune(given);
  CHECK(pf::measure(pf::kernel<Kernel>{}.configure(one_block(0)), given).samples > 0);
}

TEST_CASE("memory is left as it was behind a packed, an integer or a loaded pointer, and in a variable") {
  const filled_array<float> data(ramp());
  const filled_array<item> table({item{data.get()}});
  tune_and_measure<add_packed, packed>(packed{length, data.get()});
  tune_and_measure<add_at, CUdeviceptr>(reinterpret_cast<CUdeviceptr>(data.get()));
  tune_and_measure<add_through, const item*>(table.all());
  tune_and_measure<count_call, float*>(data.all());
  pf::measure([&](cudaStream_t stream) { add_packed<<<1, 128, 0, stream>>>({length, data.get()}); });
  CHECK(data.read() == ramp());
  float calls = -1;
  REQUIRE_CUDA(cudaMemcpyFromSymbol(&calls, calls_made, sizeof(calls)));
  CHECK(calls == 0);

  pf::tuner<void(const item*)> tuner("add");
  tuner.add("first", pf::kernel<add_through>{}, one_block)
      .add("nothing", pf::kernel<skip_table>{}, one_block);
  CHECK(tuner.tune(table.all()).best() == "first");
}

__global__ void paint(cudaSurfaceObject_t image) { surf1Dwrite(1.0F, image, 0); }

TEST_CASE("a kernel whose writes cannot be undone is refused before it runs") {
  const auto plan = pf::kernel<paint>{}.configure(one_block(0));
  expect_refusal(thrown_by([&] { pf::measure(plan, cudaSurfaceObject_t{1}); }), pf::errc::unsupported,
                 {"surface"});
}

TEST_CASE("the holes of a reserved range are not copied") {
  const mapping_driver calls;
  constexpr std::size_t piece = 2 << 20;
  CUmemAllocationProp kind{};
  kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  kind.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  const CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  char* start = nullptr;
  REQUIRE_CUDA(cudaFree(nullptr));
  REQUIRE_CUDA(calls.reserve(&start, std::size_t{1} << 40, 0, 0, 0));
  for (const std::size_t place : {1, 2, 5}) {
    CUmemGenericAllocationHandle memory = 0;
    REQUIRE_CUDA(calls.create(&memory, piece, &kind, 0));
    REQUIRE_CUDA(calls.map(start + place * piece, piece, 0, memory, 0));
    REQUIRE_CUDA(calls.set_access(start + place * piece, piece, &access, 1));
  }
  float* const across = reinterpret_cast<float*>(start + 2 * piece) - 64;
  std::vector<float> seen(128, 1);
  REQUIRE_CUDA(cudaMemset(across, 0, 128 * sizeof(float)));
  tune_and_measure<add_packed, packed>(packed{128, across});
  REQUIRE_CUDA(cudaMemcpy(seen.data(), across, 128 * sizeof(float), cudaMemcpyDeviceToHost));
  CHECK(seen == std::vector<float>(128, 0));
}

}  // namespace
