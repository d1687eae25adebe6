// Tuning, and the calls that follow it.
#include <preflight/nvrtc.hpp>
#include <tune/gpu/common.cuh>
#include <tune/scratch_file.hpp>

#include <atomic>
#include <thread>

namespace {

struct doubling_data {
  filled_array<float> in{ramp()};
  filled_array<float> out{ramp(0)};

  pf::tuning tune(const doubling& tuner, int n = length) const { return tuner.tune(in.all(), out.all(), n); }
};

doubling slow_and_fast() {
  doubling tuner("twice");
  tuner.add("slow", pf::kernel<twice<30>>{}, cover_n).add("fast", pf::kernel<twice<0>>{}, cover_n);
  return tuner;
}

TEST_CASE("tuning an in-place kernel leaves the user's data as it was") {
  const filled_array<float> data(ramp());
  const auto options = [](float*, int n) { return pf::options(pf::cover(n), pf::block<128>()); };
  pf::tuner<void(float*, int)> tuner("add");
  tuner.add("slow", pf::kernel<add_once<30>>{}, options).add("fast", pf::kernel<add_once<0>>{}, options);
  CHECK(tuner.choice(data.get(), length) == "slow");
  CHECK(tuner.tune(data.all(), length).best() == "fast");
  CHECK(data.read() == ramp());
  CHECK(tuner.choice(data.get(), length) == "fast");
  tuner(data.get(), length);
  CHECK(data.read() == ramp(101));
}

__global__ void staged(const float* in, float* out, int n, pf::shared_span<float> tile) {
  const int i = global_index();
  if (i >= n) return;
  tile[threadIdx.x] = in[i];
  out[i] = 2 * tile[threadIdx.x];
}

__global__ void unguarded(const float* in, float* out, int /*n*/) {
  out[global_index()] = 2 * in[global_index()];
}

void whole_warps(pf::needs& need, pf::buffer<const float> /*in*/, pf::buffer<float> /*out*/, int n) {
  need.that(n % 32 == 0, "n is a multiple of 32");
}

auto with_tile(int floats) {
  return [=](auto, auto, int n) {
    return pf::options(pf::cover(n), pf::block<128>(), pf::shared<float>(floats));
  };
}

TEST_CASE("each candidate is configured, checked against its contract and dry-run before it runs") {
  const doubling_data data;
  doubling tuner("twice");
  tuner.add("first", pf::kernel<twice<30>>{}, cover_n);
  tuner.add("huge tile", pf::kernel<staged>{}, with_tile(1 << 20));
  tuner.add("short tile", pf::kernel<staged>{}, with_tile(127));
  tuner.add("contract", pf::kernel<twice<0>, pf::contract<whole_warps>>{}, cover_n);
  tuner.add("unguarded", pf::kernel_ref{unguarded}, cover_n);
  tuner.add("tile", pf::kernel<staged>{}, with_tile(128));
  const pf::tuning result = data.tune(tuner);
  expect_refusal(result_of(result, "huge tile").status, pf::errc::shared_memory, {"4194304 B"});
  expect_refusal(result_of(result, "short tile").status, pf::errc::shared_memory, {"would"});
  expect_refusal(result_of(result, "contract").status, pf::errc::argument, {"n is a multiple of 32"});
  expect_refusal(result_of(result, "unguarded").status, pf::errc::pointer, {"would"});
  CHECK(result.best() == "tile");
  tuner(data.in.get(), data.out.get(), length);
  CHECK(data.out.read()[length - 1] == 200);

  doubling without_reference("twice");
  without_reference.add("unguarded", pf::kernel<unguarded>{}, cover_n);
  expect_refusal(thrown_by([&] { data.tune(without_reference); }), pf::errc::pointer,
                 {"\"unguarded\", is the reference"});
}

__global__ void follows_data(const float* in, float* out, int /*n*/) {
  out[static_cast<long long>(in[0]) << 40] = 1;
}

TEST_CASE("a candidate that a guard stops is refused, and the tuning goes on") {
  const doubling_data data;
  doubling tuner = slow_and_fast();
  tuner.add("wild", pf::kernel<follows_data>{}, cover_n).add("last", pf::kernel<twice<30>>{}, cover_n);
  const pf::tuning result = data.tune(tuner);
  expect_refusal(result_of(result, "wild").status, pf::errc::pointer, {"tried to write", "argument 2"});
  expect_ok(result_of(result, "last").status);
  CHECK(result.best() == "fast");
  expect_ok(thrown_by([] { pf::synchronize(); }));
}

// The count says where the next element goes.
__global__ void append_one(float* list, int* count, int /*n*/) { list[(*count)++] = 7; }

TEST_CASE("a pass whose changed outputs send the reference astray is left out") {
  const filled_array<float> list(ramp());
  const filled_array<int> count(std::vector{length - 1});
  const auto alone = [](float*, int*, int) { return pf::options(pf::grid(1), pf::block(1)); };
  pf::tuner<void(float*, int*, int)> tuner("append");
  tuner.add("first", pf::kernel<append_one>{}, alone).add("second", pf::kernel<append_one>{}, alone);
  expect_ok(result_of(tuner.tune(list.all(), count.all(), length), "second").status);
}

TEST_CASE("alone: a candidate that faults all the same is named" * doctest::skip()) {
  const doubling_data data;
  doubling tuner = slow_and_fast();
  tuner.add("wild", pf::kernel<follows_data, pf::skip_dry_run>{}, cover_n)
      .add("last", pf::kernel<twice<0>>{}, cover_n);
  expect_refusal(thrown_by([&] { data.tune(tuner); }), pf::errc::kernel_fault,
                 {"the candidate \"wild\" faulted"});
  CHECK(tuner.results().empty());
}

TEST_CASE("slow candidates are pruned early, finalists are interleaved, and the default wins a tie") {
  const doubling_data data;
  doubling tuner("twice");
  tuner.add("default", pf::kernel<twice<30>>{}, cover_n).add("equal", pf::kernel<twice<30>>{}, cover_n);
  tuner.add("slow", pf::kernel<twice<90>>{}, cover_n);
  std::vector<pf::progress> steps;
  tuner.on_progress([&](const pf::progress& now) { steps.push_back(now); });
  const pf::tuning result = data.tune(tuner);
  CHECK(result.best() == "default");
  CHECK(result_of(result, "slow").timing.samples == 2);
  CHECK(result_of(result, "equal").timing.samples > 2);

  CHECK(std::is_sorted(steps.begin(), steps.end(),
                       [](const auto& a, const auto& b) { return a.done < b.done; }));
  CHECK(steps.back().done == steps.back().total);
  std::string last_steps;
  for (std::size_t i = steps.size() - 5; i < steps.size(); ++i) last_steps += steps[i].candidate + " ";
  CHECK(last_steps == "default equal default equal  ");
}

TEST_CASE("a progress callback that throws ends the tuning, and nothing is kept") {
  const doubling_data data;
  doubling tuner = slow_and_fast();
  tuner.on_progress([](const pf::progress& now) {
    if (now.step == std::string("timing")) throw std::runtime_error("stop");
  });
  CHECK_THROWS_WITH(data.tune(tuner), "stop");
  CHECK(tuner.results().empty());
}

TEST_CASE("the next best candidate runs if the winner refuses the real arguments") {
  const doubling_data data;
  doubling tuner("twice");
  tuner.add("slow", pf::kernel<twice<90>>{}, cover_n).add("next", pf::kernel<twice<30>>{}, cover_n);
  tuner.add("best", pf::kernel<twice<0>, pf::contract<whole_warps>>{}, cover_n);
  CHECK(data.tune(tuner, 4096).best() == "best");
  CHECK(tuner.choice(data.in.get(), data.out.get(), 4128) == "best");
  CHECK(tuner.choice(data.in.get(), data.out.get(), length) == "next");
  tuner(data.in.get(), data.out.get(), length);
  CHECK(data.out.read()[length - 1] == 200);
}

TEST_CASE("a call in a capture is one node, and tune and measure there are refused without breaking it") {
  const doubling_data data;
  const doubling tuner = slow_and_fast();
  const owned_stream owner;
  const cudaStream_t stream = owner;
  const auto call = [&] { tuner.on(stream)(data.in.get(), data.out.get(), length); };
  owned_graph untuned(stream, [&] {
    call();
    expect_refusal(thrown_by([&] { tuner.on(stream).tune(data.in.all(), data.out.all(), length); }),
                   pf::errc::unsupported, {"captur"});
    expect_refusal(thrown_by([&] { pf::measure(tuner.on(stream), data.in.all(), data.out.all(), length); }),
                   pf::errc::unsupported, {"captur"});
  });
  CHECK(untuned.node_count() == 1);
  CHECK(tuner.results().empty());
  data.tune(tuner);
  owned_graph tuned(stream, call);
  CHECK(tuned.node_count() == 1);
  tuned.run();
  CHECK(data.out.read()[0] == 2);
}

TEST_CASE("tune on the default stream is refused while another stream of the thread is captured") {
  const doubling_data data;
  const doubling tuner = slow_and_fast();
  for (const unsigned flags : {cudaStreamDefault, cudaStreamNonBlocking}) {
    cudaStream_t stream = nullptr;
    REQUIRE_CUDA(cudaStreamCreateWithFlags(&stream, flags));
    REQUIRE_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    expect_refusal(thrown_by([&] { data.tune(tuner); }), pf::errc::unsupported, {"captur"});
    cudaGraph_t graph = nullptr;
    if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
    static_cast<void>(cudaGetLastError());
    cudaStreamDestroy(stream);
  }
  CHECK(data.tune(tuner).best() == "fast");
}

TEST_CASE("stored results are used only with the code and the options that they were tuned for") {
  const doubling_data data;
  const scratch_file file;
  const doubling first = slow_and_fast();
  data.tune(first);
  first.save(file.path);
  const auto choice_after_load = [&](doubling& tuner, bool is_stale) {
    const pf::tuning loaded = tuner.load(file.path).at(0);
    CHECK(loaded.is_stale() == is_stale);
    CHECK(contains(loaded.why_stale(), "\"fast\" have changed") == is_stale);
    return tuner.choice(data.in.get(), data.out.get(), length);
  };
  doubling same = slow_and_fast();
  CHECK(choice_after_load(same, false) == "fast");

  doubling other_code("twice");
  other_code.add("slow", pf::kernel<twice<30>>{}, cover_n).add("fast", pf::kernel<twice<90>>{}, cover_n);
  CHECK(choice_after_load(other_code, true) == "slow");

  doubling other_block("twice");
  other_block.add("slow", pf::kernel<twice<30>>{}, cover_n);
  other_block.add("fast", pf::kernel<twice<0>>{},
                  [](auto, auto, int n) { return pf::options(pf::cover(n), pf::block<64>()); });
  CHECK(choice_after_load(other_block, true) == "slow");
}

__global__ void times(const float* in, float* out, int n, float factor, int microseconds,
                      pf::shared_span<float> spare) {
  spin(microseconds);
  if (const int i = global_index(); i < n) out[i] = (spare[threadIdx.x] = factor * in[i]);
}

TEST_CASE("a candidate's extra arguments reach its kernel, and are part of its identity") {
  const doubling_data data;
  const scratch_file file;
  const auto with_pause = [](int microseconds) {
    const auto options = [](auto, auto, int n) {
      return pf::options(pf::cover(n), pf::block<128>(), pf::shared<float>(128));
    };
    doubling tuner("twice");
    tuner.add("slow", pf::kernel<twice<30>>{}, cover_n);
    tuner.add("wrong", pf::kernel<times>{}, options, std::tuple(3.0F, 0));
    tuner.add("fast", pf::kernel<times>{}, options, std::tuple(2.0F, microseconds));
    return tuner;
  };
  doubling tuner = with_pause(5);
  const pf::tuning result = data.tune(tuner);
  CHECK(result.best() == "fast");
  CHECK(result_of(result, "wrong").status.code() == pf::errc::descriptor);
  tuner(data.in.get(), data.out.get(), length);
  CHECK(data.out.read()[2] == 6);
  tuner.save(file.path);
  CHECK_FALSE(with_pause(5).load(file.path).at(0).is_stale());
  CHECK(with_pause(6).load(file.path).at(0).is_stale());
}

TEST_CASE("compiled variants mix with the program's own kernels, and their identity is their code's") {
  const doubling_data data;
  const auto identity_with = [&](const std::string& factor) {
    const std::string source =
        "__global__ void scaled(const float* in, float* out, int n) {\n"
        "  const int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
        "  if (i < n) out[i] = in[i] * " +
        factor + ";\n}\n";
    doubling tuner("twice");
    tuner.add("own", pf::kernel<twice<30>>{}, cover_n);
    tuner.add("compiled", pf::compile(source).get<void(const float*, float*, int)>("scaled"), cover_n);
    const pf::tuning result = data.tune(tuner);
    CHECK(result.best() == (factor == "2" ? "compiled" : "own"));
    return result_of(result, "compiled").identity;
  };
  CHECK(identity_with("2") == identity_with("2"));
  CHECK(identity_with("3") != identity_with("5"));
}

TEST_CASE("calls go on while another thread tunes") {
  const doubling_data data;
  const doubling tuner = slow_and_fast();
  const doubling_data served;
  const owned_stream stream;
  std::atomic<bool> is_done{false};
  std::atomic<int> failures{0};
  std::thread server([&] {
    while (!is_done) {
      failures += !tuner.on(cudaStream_t{stream}).try_launch(served.in.get(), served.out.get(), length).ok();
      failures += cudaStreamSynchronize(stream) != cudaSuccess;
    }
  });
  const pf::status outcome = thrown_by([&] { data.tune(tuner); });
  is_done = true;
  server.join();
  expect_ok(outcome);
  CHECK(failures == 0);
  CHECK(served.out.read()[0] == 2);
}

}  // namespace
