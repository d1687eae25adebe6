// pf::matvec against the peers in peers.py (Triton and torch.compile), on the shapes of language models.
#include <algorithm>
#include <stdexcept>
#include <utility>
#include <vector>

#include "matvec/suite/results.hpp"

namespace bench {
namespace {

constexpr matrix_shape shapes[] = {
    {1024, 1024, true}, {4096, 4096, true}, {14336, 4096, true}, {4096, 14336, true}, {128256, 4096, true}};

template <class T>
dense_product<T> variant_of(const dense_peer& peer, int variant, matrix_shape shape) {
  return [=](cudaStream_t on, const T* a, const T* x, T* y) {
    if (!peer.launch(variant, on, sizeof(T), shape.rows, shape.cols, a, x, y))
      throw std::runtime_error(std::string(peer.name) + " failed");
  };
}

/// Times every variant, and then the best few again, so that one lucky time does not decide.
template <class T>
dense_product<T> fastest_of(const dense_peer& peer, const dense_data<T>& data) {
  constexpr preflight::timing_method quick{true, 0.01};
  constexpr std::size_t finalists = 4;
  std::vector<std::pair<double, int>> times;
  for (int variant = 0; variant < peer.variants; ++variant) {
    data.verify(peer.name, variant_of<T>(peer, variant, data.shape));
    times.emplace_back(data.time(variant_of<T>(peer, variant, data.shape), quick), variant);
  }
  std::sort(times.begin(), times.end());
  times.resize(std::min(times.size(), finalists));
  for (auto& [time, variant] : times) time = data.time(variant_of<T>(peer, variant, data.shape));
  return variant_of<T>(peer, std::min_element(times.begin(), times.end())->second, data.shape);
}

/// The median ratio over interleaved rounds, since the GPU's state drifts.
template <class T>
double speed_over(const dense_product<T>& theirs, const dense_product<T>& ours, const dense_data<T>& data) {
  double ratios[5];
  for (double& ratio : ratios) {
    const double their_time = data.time(theirs);
    ratio = their_time / data.time(ours);
  }
  std::sort(std::begin(ratios), std::end(ratios));
  return ratios[std::size(ratios) / 2];
}

template <class T>
void add_case_for(matrix_shape shape, const std::vector<dense_peer>& peers,
                  std::vector<peer_result>& results) {
  add_case(case_name<T>("peers", shape), [=, &results](benchmark::State& state) {
    const dense_data<T> data(shape);
    const dense_product<T> ours = our_product<T>(shape);
    data.verify("the kernel", ours);
    data.run(state, ours);
    for (const dense_peer& peer : peers) {
      results.push_back({peer.name, speed_over(fastest_of(peer, data), ours, data)});
      state.counters[std::string("vs_") + peer.name] = results.back().speed_over;
    }
  });
}

}  // namespace

void add_peer_cases(const std::vector<dense_peer>& peers, std::vector<peer_result>& results) {
  if (peers.empty()) return;
  for (const matrix_shape shape : shapes) {
    add_case_for<__nv_bfloat16>(shape, peers, results);
    add_case_for<float>(shape, peers, results);
  }
}

}  // namespace bench
