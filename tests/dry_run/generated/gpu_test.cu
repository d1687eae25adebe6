// Generated launches whose true reach the GPU records. Every fourth batch of kernels is built with -G.
#include <preflight/nvrtc.hpp>
#include <support/gpu.hpp>

#include <atomic>
#include <future>
#include <mutex>
#include <thread>

#include "dry_run/generated/statement_trial.cuh"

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

pf::library compile_batch(unsigned batch, const char* kernel) {
  pf::compile_options options{{"-w", "-std=c++17"}, {}, {TESTS_DIR}};
  if (batch % 4 == 3) options.flags.emplace_back("-G");
  std::string source = "#include <dry_run/generated/prelude.cuh>\nnamespace generated {\n";
  for (unsigned i = 0; i < batch_size; ++i) {
    source += generator(first_seed + batch * batch_size + i).make().source;
    options.kernels.push_back(name_of(kernel, first_seed + batch * batch_size + i));
  }
  return pf::compile(source + "}\n", options);
}

// Runs the kernels of a library with each statement instrumented.
class statement_recorder {
 public:
  explicit statement_recorder(pf::library& touching)
      : ptx_(instrument(pf::detail::library_access::of(touching).get()->source.compiled_ptx)),
        library_(pf::library::from_image(ptx_.text.data(), ptx_.text.size())) {
    std::vector<int> data(64);
    for (int i = 0; i < 64; ++i) data[i] = datum_at(i);
    REQUIRE_CUDA(cudaMemcpyAsync(data_.get(), data.data(), 64 * sizeof(int), cudaMemcpyHostToDevice,
                                 cudaStreamPerThread));
  }

  statement_ranges run(unsigned seed, const launch& l) const {
    std::vector<statement_ranges::mapped_type> all(ptx_.lines.size());
    const std::size_t bytes = all.size() * sizeof(all[0]);
    char* const recorded = library_.global<char>("recorded").data();
    REQUIRE_CUDA(cudaMemsetAsync(recorded, 0, bytes, cudaStreamPerThread));
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto at = [](array which) { return reinterpret_cast<float*>(address_of_array(which)); };
    library_.get<touching_signature, pf::extern_shared<float>>(name_of("touch", seed))
        .configure(pf::grid(l.grid), pf::block(l.block), pf::shared<float>(1), cudaStreamPerThread)(
            at(input), at(output), data_.get(), sink_.get(), l.s);
    REQUIRE_CUDA(cudaMemcpyAsync(all.data(), recorded, bytes, cudaMemcpyDeviceToHost, cudaStreamPerThread));
    pf::synchronize(cudaStreamPerThread);
    statement_ranges ran;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (std::any_of(all[i].begin(), all[i].end(), [](const recorded_range& r) { return !r.is_empty(); }))
        ran[ptx_.lines[i]] = all[i];
    }
    return ran;
  }

 private:
  instrumented_ptx ptx_;
  pf::library library_;
  device_array<int> data_{64};
  device_array<float> sink_{1};
};

// The dry run keeps only the last PTX that it parsed, so one thread at a time has it read a whole batch.
std::vector<touching_kernel> lowered_kernels(const pf::library& library, unsigned first, int sm) {
  static std::mutex one_batch;
  const std::lock_guard<std::mutex> lock(one_batch);
  std::vector<touching_kernel> kernels;
  for (unsigned seed = first; seed < first + batch_size; ++seed) {
    kernels.emplace_back(library.get<touching_signature, pf::extern_shared<float>>(name_of("touch", seed)));
    const auto no_threads = pf::options(pf::cover(0), pf::block(32), pf::shared<float>(0), pf::profile(sm));
    expect_ok(pf::dry_run(kernels.back(), no_threads, nullptr, nullptr, nullptr, nullptr, sizes{}).status());
  }
  return kernels;
}

void try_batch(unsigned batch, true_reach* on_device, tally& counts) {
  const int sm = device_sm();
  pf::library touching = compile_batch(batch, "touch");
  const pf::library recording = compile_batch(batch, "record");
  const statement_recorder statements(touching);
  const unsigned first = first_seed + batch * batch_size;
  const std::vector<touching_kernel> kernels = lowered_kernels(touching, first, sm);
  for (unsigned seed = first; seed < first + batch_size; ++seed) {
    const kernel_text text = generator(seed).make();
    const touching_kernel& kernel = kernels[seed - first];
    const auto twin = recording.get<void(true_reach*, sizes)>(name_of("record", seed));
    std::mt19937 random(seed);
    std::mt19937 cutting(seed);
    for (int i = 0; i < launches_of_each; ++i) {
      const launch l = random_launch(random, text.dimensions, i == 0);
      run_trial(kernel, text, l, recorded(twin, l, on_device), sm, counts);
      INFO(text.source, l.text());
      run_statement_trial(kernel, l, sm, statements.run(seed, l), cutting, counts);
    }
  }
}

TEST_CASE(
    "generated launches: none that is right is refused, and no statement that leaves an array is proved") {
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
  const auto share = [&](int is_outside, pf::verdict result) {
    const long long* const row = counts.statements[is_outside];
    return static_cast<double>(row[static_cast<int>(result)]) / static_cast<double>(row[0] + row[1] + row[2]);
  };
  CHECK(share(0, pf::verdict::proved) > 0.85);
  CHECK(share(1, pf::verdict::violated) > 0.8);
}

}  // namespace
}  // namespace generated
