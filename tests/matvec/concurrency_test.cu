// One product on many streams, threads and graphs at once, and overlapping the kernel before it.
#include <deque>
#include <preflight/matvec.cuh>
#include <random>
#include <thread>
#include <vector>

#include "matvec/guarded_array.cuh"

namespace {

struct shape {
  int rows;
  int cols;
  pf::matrix_layout layout;
};

// Shapes with a few long sums, which are split between blocks and reduced in global memory or in a cluster.
const shape split_shapes[] = {{1, 1 << 20, pf::row_major},   {4, 1 << 19, pf::col_major},
                              {7, 300001, pf::row_major},    {7, 300001, pf::col_major},
                              {128, 1 << 15, pf::col_major}, {1024, 1024, pf::col_major},
                              {40, 70001, pf::row_major}};

// Each caller has its own x, so a partial sum that leaks between two launches changes the result.
class callers {
 public:
  static constexpr int calls = 20;

  callers(const shape& its, int count)
      : product_(its.rows, its.cols, its.layout),
        a_(random_values<float>(its.rows * its.cols, random_)),
        x_(random_values<float>(its.cols + 4 * count, random_)),
        streams_(count) {
    for (int i = 0; i < count; ++i) {
      ys_.emplace_back(numbers(its.rows, 0));
      for (int call = 0; call < calls; ++call) enqueue(i, cudaStreamLegacy);
      alone_.push_back(ys_[i].read());
      REQUIRE_CUDA(cudaMemset(ys_[i].data(), 0, its.rows * sizeof(float)));
    }
    REQUIRE_CUDA(cudaDeviceSynchronize());
  }

  cudaStream_t stream(int i) const { return streams_[i]; }

  // With beta = 1, every call contributes to the result.
  void enqueue(int i, cudaStream_t on, bool overlaps = false) const {
    product_(1, a_.data(), x_.data() + 4 * i, 1, ys_[i].data(), on, pf::overlap_previous(overlaps));
  }

  void check_same_as_alone() const {
    std::size_t same = 0;
    for (std::size_t i = 0; i < ys_.size(); ++i) same += ys_[i].read() == alone_[i];
    CHECK(same == ys_.size());
  }

 private:
  std::mt19937 random_{1};
  pf::matvec<float> product_;
  guarded_array<float> a_;
  guarded_array<float> x_;
  std::deque<owned_stream> streams_;
  std::deque<guarded_array<float>> ys_;
  std::vector<numbers> alone_;
};

__device__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

// Its shared memory keeps other blocks off the SM. The blocks end one after another.
__global__ void hold_sm(long long cycles, pf::shared_span<char> /*room*/) { spin(cycles * (blockIdx.x + 1)); }

// Delays later work on every stream, which then starts together on the few SMs that come free first.
void occupy_the_gpu() {
  static const owned_stream stream;
  pf::kernel<hold_sm>{}.configure(pf::fill_device(), pf::block(32), pf::shared<char>(shared_limit()),
                                  stream)(50000);
}

// Lets the next kernel start at once, and writes only much later.
__global__ void fill_late(float* values, int count, float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  spin(1000000);
  for (int i = threadIdx.x; i < count; i += blockDim.x) values[i] = value;
}

auto late_filler(cudaStream_t stream) {
  return pf::kernel<fill_late>{}.configure(pf::grid(1), pf::block(256), stream);
}

bool cannot_overlap() {
  return !pf::kernel<fill_late>{}.configure(pf::grid(1), pf::block(1), pf::overlap_previous());
}

}  // namespace

TEST_CASE("calls on many streams at once give the same bits as they do alone") {
  for (const shape& each : split_shapes) {
    // More streams than the GPU has resident grids.
    const int count = &each == split_shapes ? 150 : 6;
    const callers all(each, count);
    occupy_the_gpu();
    for (int call = 0; call < callers::calls; ++call) {
      for (int i = 0; i < count; ++i) all.enqueue(i, all.stream(i), i % 2 == 1 && !cannot_overlap());
    }
    all.check_same_as_alone();
  }
}

TEST_CASE("calls from several threads, and graphs beside them, give the same bits as they do alone") {
  for (const shape& each : split_shapes) {
    const callers all(each, 6);
    std::deque<captured_graph> graphs;
    for (int i = 0; i < 3; ++i) graphs.emplace_back([&](cudaStream_t stream) { all.enqueue(i, stream); });
    occupy_the_gpu();
    std::vector<std::thread> threads;
    for (int i = 3; i < 6; ++i) {
      threads.emplace_back([&, i] {
        for (int call = 0; call < callers::calls; ++call) all.enqueue(i, cudaStreamPerThread);
        cudaStreamSynchronize(cudaStreamPerThread);
      });
    }
    for (int call = 0; call < callers::calls; ++call) {
      for (const captured_graph& graph : graphs) graph.replay();
    }
    for (std::thread& thread : threads) thread.join();
    all.check_same_as_alone();
  }
}

TEST_CASE("two instances of one graph, whose arguments are the same, run side by side") {
  constexpr int cols = 1 << 20;
  const guarded_array<float> ones(numbers(cols, 1));
  const guarded_array<float> y({0});
  const owned_stream streams[2];
  // The product is made during the capture, and is gone before the graph runs.
  const owned_graph graph(streams[0], [&] {
    pf::matvec<float>(1, cols, pf::row_major)(1, ones.data(), ones.data(), 0, y.data(), streams[0]);
  });
  cudaGraphExec_t instances[2] = {};
  for (cudaGraphExec_t& instance : instances) REQUIRE_CUDA(cudaGraphInstantiate(&instance, graph.graph, 0));
  occupy_the_gpu();
  for (int call = 0; call < 200; ++call)
    REQUIRE_CUDA(cudaGraphLaunch(instances[call % 2], streams[call % 2]));
  CHECK(y.read() == numbers{cols});
  for (cudaGraphExec_t instance : instances) cudaGraphExecDestroy(instance);
}

TEST_CASE("an overlapping product sees the x and y that the kernel before it writes" *
          doctest::skip(cannot_overlap())) {
  const owned_stream stream;
  const shape shapes[] = {{64, 4096, pf::row_major}, {4, 65536, pf::row_major}, {50, 1001, pf::row_major},
                          {30001, 9, pf::row_major}, {512, 512, pf::col_major}, {501, 77, pf::col_major},
                          {30001, 3, pf::col_major}, {4, 65536, pf::col_major}};
  for (const shape& each : shapes) {
    for (const float alpha : {1.0F, 0.0F}) {
      const pf::matvec<float> product(each.rows, each.cols, each.layout);
      const guarded_array<float> a(numbers(each.rows * each.cols, 1));
      const guarded_array<float> x_and_y(numbers(each.cols + each.rows, not_a_number));
      late_filler(stream)(x_and_y.data(), each.cols + each.rows, 2.0F);
      product(alpha, a.data(), x_and_y.data(), 1, x_and_y.data() + each.cols, stream, pf::overlap_previous());
      numbers expected(each.cols, 2);
      expected.resize(each.cols + each.rows, 2.0 * alpha * each.cols + 2);
      CHECK_MESSAGE((x_and_y.read() == expected), each.rows, " x ", each.cols);
    }
  }
}

TEST_CASE("an overlapping product may read a matrix that the last kernel but one writes" *
          doctest::skip(cannot_overlap())) {
  constexpr int side = 64;
  const owned_stream stream;
  const pf::matvec<float> product(side, side, pf::row_major);
  const guarded_array<float> ones(numbers(side * side, 1));
  const guarded_array<float> written(numbers(side * side, not_a_number));
  const guarded_array<float> between(numbers(side, 0));
  const guarded_array<float> y(numbers(side, 0));
  late_filler(stream)(written.data(), side * side, 2.0F);
  product(1, ones.data(), ones.data(), 0, between.data(), stream, pf::overlap_previous());
  product(1, written.data(), between.data(), 0, y.data(), pf::overlap_previous(), stream);
  CHECK(y.read() == numbers(side, 2 * side * side));
}

TEST_CASE("an overlapping stencil sees the x that the kernel before it writes" *
          doctest::skip(cannot_overlap())) {
  const owned_stream stream;
  for (const int b : {1, 3, 8, 17, 40}) {
    const int size = 90 * 101 * b;
    const guarded_array<float> blocks(numbers(b * b, 1));
    const guarded_array<float> x(numbers(size, not_a_number));
    const guarded_array<float> y(numbers(size, not_a_number));
    const pf::block_stencil<float> stencil(90, 101, b, {{0, 0}});
    late_filler(stream)(x.data(), size, 2.0F);
    stencil(blocks.data(), x.data(), y.data(), stream, pf::overlap_previous());
    CHECK_MESSAGE((y.read() == numbers(size, 2 * b)), "b is ", b);
  }
}
