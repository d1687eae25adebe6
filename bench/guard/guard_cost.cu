// For guard_cost.sh, from a program that knows nothing of preflight: each kernel's name, its microseconds,
// and a hash of its output. Its argument is how many batches of launches to take the median of.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string_view>
#include <vector>

#include "kernels.cuh"

namespace {

int batches = 1;

// The same in every run.
unsigned below(unsigned limit) {
  static std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed)
  return random() % limit;
}

template <class T>
T* allocated(std::size_t count) {
  T* memory = nullptr;
  cudaMalloc(&memory, count * sizeof(T));
  return memory;
}

template <class Make, class T = decltype(std::declval<Make>()(0))>
T* filled(int count, Make make, T* memory = nullptr) {
  std::vector<T> values(count);
  for (int i = 0; i < count; ++i) values[i] = make(i);
  if (!memory) memory = allocated<T>(count);
  cudaMemcpy(memory, values.data(), count * sizeof(T), cudaMemcpyHostToDevice);
  return memory;
}

int* indices(int count, int limit) {
  return filled(count, [&](int) { return static_cast<int>(below(limit)); });
}

float* reals(int count) {
  return filled(count, [](int) { return static_cast<float>(below(1 << 20)) / (1 << 20); });
}

template <class Launch>
void measure(const char* name, std::size_t output_words, Launch launch) {
  const int in_batch = batches == 1 ? 1 : 10;
  auto* const out = allocated<int>(output_words);
  cudaMemset(out, 0, output_words * sizeof(int));
  launch(out);
  std::vector<char> bytes(output_words * sizeof(int));
  cudaMemcpy(bytes.data(), out, bytes.size(), cudaMemcpyDeviceToHost);
  cudaEvent_t events[2] = {};
  for (cudaEvent_t& each : events) cudaEventCreate(&each);
  std::vector<float> times(batches);
  for (float& each : times) {
    launch(out);
    cudaEventRecord(events[0]);
    for (int i = 0; i < in_batch; ++i) launch(out);
    cudaEventRecord(events[1]);
    cudaEventSynchronize(events[1]);
    cudaEventElapsedTime(&each, events[0], events[1]);
  }
  std::sort(times.begin(), times.end());
  std::printf("%s %.1f %zx\n", name, 1000.0 * times[times.size() / 2] / in_batch,
              std::hash<std::string_view>()({bytes.data(), bytes.size()}));
  cudaFree(out);
}

float* as_reals(int* memory) { return reinterpret_cast<float*>(memory); }
float4* as_fours(void* memory) { return static_cast<float4*>(memory); }

void measure_sparse() {
  constexpr int rows = 1 << 19;
  int count = 0;
  const int* const starts =
      filled(rows + 1, [&](int row) { return count += row == 0 ? 0 : 8 + static_cast<int>(below(49)); });
  const int* const columns =
      filled(count, [&](int i) { return static_cast<int>((i / 32 + below(4096)) % rows); });
  const float* const values = reals(count);
  const float* const x = reals(rows);
  const float* const dense = reals(rows * 32);
  measure("sparse_by_thread", rows, [&](int* y) {
    sparse_by_thread<<<rows / 256, 256>>>(starts, columns, values, x, as_reals(y), rows);
  });
  measure("sparse_by_warp", rows,
          [&](int* y) { sparse_by_warp<<<rows / 8, 256>>>(starts, columns, values, x, as_reals(y), rows); });
  measure("sparse_times_dense", rows * 32, [&](int* y) {
    sparse_times_dense<<<rows / 8, 256>>>(starts, columns, values, dense, as_reals(y), rows);
  });
  const int* const frontier = indices(rows / 2, rows);
  measure("expand_frontier", rows, [&](int* levels) {
    cudaMemsetAsync(levels, 0, rows * sizeof(int));
    expand_frontier<<<rows / 512, 256>>>(starts, columns, frontier, levels, rows / 2, 1);
  });
}

void measure_tables() {
  constexpr int count = 1 << 24;
  constexpr int targets = 1 << 22;
  const int* const places = indices(count, targets);
  float* const x = reals(targets);
  measure("gather", count, [&](int* y) { gather<<<count / 256, 256>>>(x, places, as_reals(y), count); });
  measure("scatter", targets, [&](int* sums) { scatter<<<count / 256, 256>>>(places, sums, count); });
  const int* const bytes = indices(2 * count, 256);
  measure("histogram", 256, [&](int* counts) { histogram<<<1056, 256>>>(bytes, counts, 2 * count); });
  const int* const sorted = filled(targets, [](int i) { return i; });
  measure("binary_search", targets,
          [&](int* found) { binary_search<<<targets / 256, 256>>>(sorted, targets, places, found); });

  constexpr int width = 1024;
  constexpr int tokens = 1 << 15;
  float* const table = reals(width * tokens);
  const int* const chosen = indices(tokens, tokens);
  measure("embedding", width * tokens,
          [&](int* out) { embedding<<<tokens, 128>>>(as_fours(table), chosen, as_fours(out), width / 4); });

  constexpr int sequences = 4096;
  constexpr int pages_each = 16;
  const int* const pages = indices(sequences * pages_each, width * tokens / (page_tokens * head_width));
  const int* const lengths =
      filled(sequences, [](int) { return 1 + static_cast<int>(below(pages_each * page_tokens)); });
  float* const values = reals(width * tokens);
  measure("paged_attention", sequences * head_width, [&](int* out) {
    paged_attention<<<sequences / 4, 128>>>(as_fours(x), as_fours(table), as_fours(values), pages, lengths,
                                            as_fours(out), pages_each);
  });
}

void measure_walks() {
  constexpr int leaves = 1 << 19;
  constexpr int walkers = 1 << 20;
  const tree_node* const tree = filled(2 * leaves - 1, [](int i) {
    const int in_level = 1 << (31 - __builtin_clz(i + 1));
    const auto bound = [&](int place) {
      return static_cast<float>(place - in_level) / static_cast<float>(in_level);
    };
    return tree_node{bound(i + 1), bound(i + 2), in_level == leaves ? -1 : 2 * i + 1,
                     in_level == leaves ? -1 : 2 * i + 2};
  });
  const float* const queries = reals(walkers);
  measure("tree_walk", walkers,
          [&](int* counts) { tree_walk<<<walkers / 128, 128>>>(tree, queries, counts, 4.0F / leaves); });
  auto* const list = allocated<list_node>(walkers);
  filled(walkers, [&](int i) { return list_node{list + below(walkers), i}; }, list);
  measure("pointer_chase", walkers,
          [&](int* sums) { pointer_chase<<<walkers / 256, 256>>>(list, sums, 16); });
}

}  // namespace

int main(int argc, char** argv) {
  batches = argc > 1 ? std::max(1, static_cast<int>(std::strtol(argv[1], nullptr, 10))) : 1;
  measure_sparse();
  measure_tables();
  measure_walks();
  const cudaError_t error = cudaDeviceSynchronize();
  if (error != cudaSuccess) std::puts(cudaGetErrorString(error));
  return error == cudaSuccess ? 0 : 1;
}
