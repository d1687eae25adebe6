// Generated launches whose true reach the GPU records. Every fourth batch of kernels is built with -G.
#include <preflight/nvrtc.hpp>
#include <support/gpu.hpp>

#include <atomic>
#include <future>
#include <thread>

#include "dry_run/generated/trial.cuh"

#ifndef TESTS_DIR
#define TESTS_DIR "."
#endif

namespace generated {
namespace {

constexpr unsigned first_seed = 100000;
constexpr unsigned batches = 80;
constexpr unsigned batch_size = 25;
constexpr int launches_of_each = 6;

std::string name_of(const char* kernel, unsigned seed) {
  return std::string("generated::") + kernel + "<generated::body_" + std::to_string(seed) + ">";
}

true_reach recorded(const pf::kernel_ref<void(true_reach*, sizes)>& kernel, const launch& l,
                    true_reach* on_device) {
  true_reach seen;
  REQUIRE_CUDA(cudaMemcpyAsync(on_device, &seen, sizeof(seen), cudaMemcpyHostToDevice, cudaStreamPerThread));
  kernel.configure(pf::grid(l.grid), pf::block(l.block), cudaStreamPerThread)(on_device, l.s);
  REQUIRE_CUDA(cudaMemcpyAsync(&seen, on_device, sizeof(seen), cudaMemcpyDeviceToHost, cudaStreamPerThread));
  pf::synchronize(cudaStreamPerThread);
  return seen;
}

void try_batch(unsigned batch, true_reach* on_device, tally& counts) {
  const unsigned first = first_seed + batch * batch_size;
  pf::compile_options options{{"-w", "-std=c++17"}, {}, {TESTS_DIR}};
  if (batch % 4 == 3) options.flags.emplace_back("-G");
  std::string source = "#include <dry_run/generated/prelude.cuh>\nnamespace generated {\n";
  for (unsigned seed = first; seed < first + batch_size; ++seed) {
    source += generator(seed).make().source;
    for (const char* kernel : {"touch", "record"}) options.kernels.push_back(name_of(kernel, seed));
  }
  const pf::library library = pf::compile(source + "}\n", options);
  for (unsigned seed = first; seed < first + batch_size; ++seed) {
    const kernel_text text = generator(seed).make();
    const auto touching =
        library.get<void(const float*, float*, const int*, float*, sizes), pf::extern_shared<float>>(
            name_of("touch", seed));
    const auto recording = library.get<void(true_reach*, sizes)>(name_of("record", seed));
    std::mt19937 random(seed);
    for (int i = 0; i < launches_of_each; ++i) {
      const launch l = random_launch(random, text.dimensions, i == 0);
      run_trial(touching, text, l, recorded(recording, l, on_device), pf::overlap_previous(false), counts);
    }
  }
}

TEST_CASE("generated launches: none that is right is refused, and one element too few is caught") {
  std::atomic<unsigned> next{0};
  std::vector<std::future<tally>> workers(std::clamp(std::thread::hardware_concurrency(), 2U, 16U));
  const device_array<true_reach> reaches(workers.size());
  for (std::size_t i = 0; i < workers.size(); ++i) {
    workers[i] = std::async(std::launch::async, [&, i] {
      tally counts;
      for (unsigned batch = next++; batch < batches; batch = next++)
        try_batch(batch, reaches.get() + i, counts);
      return counts;
    });
  }
  tally counts;
  for (std::future<tally>& each : workers) counts.add(each.get());
  counts.print();
  CHECK(counts.launches > 10000);
  CHECK(counts.caught[0] >= 0.95 * counts.tried[0]);
}

}  // namespace
}  // namespace generated
