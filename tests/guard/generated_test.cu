// Generated kernels whose addresses depend on data, with arrays that are exact and one element short.
#include <preflight/nvrtc.hpp>

#include <future>

#include "dry_run/generated/trial.cuh"
#include "guard/gpu.cuh"

#ifndef TESTS_DIR
#define TESTS_DIR "."
#endif

namespace generated {
namespace {

constexpr int batches = 16;
constexpr int batch_size = 20;

struct batch {
  std::vector<unsigned> seeds;
  pf::library library{};
};

std::string name_of(const char* kernel, unsigned seed) {
  return pf::detail::joined("generated::", kernel, "<generated::body_", seed, ">");
}

// Each thread keeps its sum, and only an output that no kernel reads is raced for.
batch compiled(int number) {
  batch made;
  pf::compile_options options{{"-w", "-std=c++17"}, {}, {TESTS_DIR}};
  if (number % 4 == 3) options.flags.emplace_back("-G");
  std::string source = R"(#include <dry_run/generated/prelude.cuh>
namespace generated {
template <class Body>
__global__ void keep_sums(const float* in, float* out, const int* data, unsigned* digest, sizes s, int staged_count) {
  for (int i = own_place().flat(); i < staged_count; i += blockDim.x * blockDim.y * blockDim.z) staging[i] = i;
  __syncthreads();
  touching memory{in, out, data, 0};
  Body::run(memory, own_place(), s.n, s.m, s.p, s.q);
  atomicAdd(digest, __float_as_uint(memory.sum) * (2 * own_place().global() + 1));
}
)";
  for (unsigned seed = 200000 + 10000 * number; made.seeds.size() < batch_size; ++seed) {
    const kernel_text text = generator(seed).make();
    if (!text.uses_data) continue;
    made.seeds.push_back(seed);
    source += text.source;
    for (const char* const kernel : {"keep_sums", "record"}) options.kernels.push_back(name_of(kernel, seed));
  }
  made.library = pf::compile(source + "}\n", options);
  return made;
}

struct guard_tally {
  int exact = 0;
  int short_arrays = 0;
  int refused = 0;
  int stopped = 0;
};

class guard_trial {
 public:
  guard_tally counts;

  guard_trial() {
    ints data(64);
    for (int i = 0; i < 64; ++i) data[i] = datum_at(i);
    data_.set(data);
  }

  void run(const pf::library& library, unsigned seed, const launch& l) {
    truth_.set({true_reach{}});
    library.get<void(true_reach*, sizes)>(name_of("record", seed))
        .configure(pf::grid(l.grid), pf::block(l.block))(truth_.get(), l.s);
    const true_reach truth = truth_.first();
    for (int i = 0; i < array_count; ++i) {
      lengths_[i] = std::max(truth.high[i], 0LL);
      if (truth.low[i] < 0 || lengths_[i] > (i == staged ? shared_limit() / 4 : longest)) return;
    }
    using signature = void(const float*, float*, const int*, unsigned*, sizes, int);
    const auto kernel =
        library.get<signature, pf::extern_shared<float>, pf::allow_races>(name_of("keep_sums", seed));
    const auto plain =
        library.get<signature, pf::extern_shared<float>, pf::skip_dry_run>(name_of("keep_sums", seed));
    expect_ok(try_launch(plain, l));
    const auto wanted = results();
    expect_ok(try_launch(kernel, l));
    expect_ok(after_wait());
    CHECK(results() == wanted);
    ++counts.exact;
    for (int i = 0; i < array_count; ++i) {
      if (lengths_[i] == 0) continue;
      --lengths_[i];
      const bool is_refused = !try_launch(kernel, l).ok();
      const bool is_stopped = !after_wait().ok();
      ++lengths_[i];
      ++counts.short_arrays;
      counts.refused += is_refused ? 1 : 0;
      counts.stopped += is_stopped ? 1 : 0;
      WARN_MESSAGE((is_refused || is_stopped), "array ", i, " was short");
    }
  }

 private:
  static constexpr int longest = 1 << 22;

  template <class Kernel>
  pf::status try_launch(const Kernel& kernel, const launch& l) {
    REQUIRE_CUDA(cudaMemset(out_.get(), 0xFF, lengths_[output] * sizeof(float)));
    digest_.set({0});
    return kernel.configure(pf::grid(l.grid), pf::block(l.block), pf::shared<float>(lengths_[staged]))
        .try_launch(pf::buffer(in_.get(), lengths_[input]), pf::buffer(out_.get(), lengths_[output]),
                    data_.get(), digest_.get(), l.s, static_cast<int>(lengths_[staged]));
  }

  // Threads race for the output's values, so this has only which of them are written.
  std::pair<unsigned, std::vector<bool>> results() const {
    std::vector<unsigned> words(lengths_[output]);
    REQUIRE_CUDA(cudaMemcpy(words.data(), out_.get(), words.size() * sizeof(float), cudaMemcpyDeviceToHost));
    std::vector<bool> is_written(words.size());
    std::transform(words.begin(), words.end(), is_written.begin(), [](unsigned word) { return word != ~0U; });
    return {digest_.first(), is_written};
  }

  on_gpu<float> in_{counting<float>(longest)};
  device_array<float> out_{longest};
  on_gpu<int> data_{ints(64)};
  on_gpu<unsigned> digest_{{0}};
  on_gpu<true_reach> truth_{{true_reach{}}};
  long long lengths_[array_count] = {};
};

TEST_CASE("generated launches give the same results with guards, and an array that is short is found") {
  std::vector<std::future<batch>> all(batches);
  for (int i = 0; i < batches; ++i) all[i] = std::async(std::launch::async, compiled, i);
  for (const std::future<batch>& each : all) each.wait();
  guard_trial trial;
  for (std::future<batch>& each : all) {
    const batch made = each.get();
    for (const unsigned seed : made.seeds) {
      const kernel_text text = generator(seed).make();
      std::mt19937 random(seed);
      for (int i = 0; i < 3; ++i) {
        const launch l = random_launch(random, text.dimensions, i == 0);
        INFO(text.source, l.text());
        trial.run(made.library, seed, l);
      }
    }
  }
  const guard_tally& counts = trial.counts;
  std::printf(
      "%d exact launches. Of %d with an array one element short, %d were refused and %d stopped by a "
      "guard.\n",
      counts.exact, counts.short_arrays, counts.refused, counts.stopped);
  CHECK(counts.stopped > 200);
  CHECK(counts.refused + counts.stopped >= 0.99 * counts.short_arrays);
}

}  // namespace
}  // namespace generated
