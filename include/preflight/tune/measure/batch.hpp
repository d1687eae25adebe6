// Times a batch of back-to-back calls on the GPU, each on its own copy of the data.
#pragma once

#include <preflight/tune/measure/capture.hpp>
#include <preflight/tune/measure/copies.hpp>
#include <preflight/tune/measure/samples.hpp>

#include <array>
#include <cmath>
#include <functional>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

struct timed_call {
  std::function<void(int slot)> enqueue;  // enqueues one call on the session's stream
  bool can_be_captured = true;
};

struct batch_size {
  int warmup = 0;  // untimed calls, which warm the code cache and start the write-back of outputs
  int timed = 1;

  int calls() const { return warmup + timed; }
};

// Sizes a batch for calls that take about `microseconds` each, on `bytes` of data.
inline batch_size batch_size_for(double microseconds, std::size_t bytes, std::size_t cache) {
  constexpr double batch_microseconds = 600;
  constexpr double max_timed = 256;
  const auto timed = static_cast<int>(std::min(std::ceil(batch_microseconds / microseconds), max_timed));
  const int warmup = slots_within(2 * cache, bytes, timed / 2 + 1);
  return {microseconds > 10 * batch_microseconds ? 0 : warmup, timed};
}

inline batch_size limit_to_slots(batch_size wanted, int slots) {
  if (wanted.calls() <= slots) return wanted;
  const int warmup = std::min(wanted.warmup, (slots + 2) / 4);
  return {warmup, slots - warmup};
}

// The calls run between kernels that read the GPU's clock, all in one graph, so none waits for the host. Two
// such kernels in a row measure their own overhead, which is subtracted. Events would add microseconds that
// cannot be subtracted.
class PREFLIGHT_LOCAL batch {
 public:
  batch(const gpu_session& gpu, buffer_copies& data, timed_call& work, batch_size size)
      : gpu_(gpu), data_(data), work_(work), size_(size) {
    if (work.can_be_captured) capture();
  }

  // Runs the batch, and returns the mean microseconds of a timed call.
  double sample() {
    data_.restore_changed(size_.calls());
    data_.flush_cache();
    // The graph is instantiated for each sample, because the flush also evicts an older instance's launch
    // data. That was measured to add 0.2 us to each call.
    const owned_instance instance = instantiate(gpu_, graph_);
    work_.can_be_captured = instance != nullptr;
    instance ? launch_graph(gpu_, instance) : enqueue();
    const auto timestamps = gpu_.download<std::array<long long, timestamp_count>>(gpu_.scratch());
    const long long nanoseconds = (timestamps[3] - timestamps[2]) - (timestamps[2] - timestamps[1]);
    return static_cast<double>(std::max(nanoseconds, 1LL)) * 1e-3 / size_.timed;
  }

 private:
  // Timestamp 0 absorbs the end of earlier work, 1 to 2 is the overhead, and 2 to 3 spans the timed calls.
  static constexpr int timestamp_count = 4;

  void timestamp(int index) const {
    gpu_.launch(gpu_.helpers.timestamp, 1, 1, gpu_.scratch() + index * sizeof(long long));
  }

  void enqueue() {
    for (int slot = 0; slot < size_.warmup; ++slot) work_.enqueue(slot);
    for (int index = 0; index < timestamp_count - 1; ++index) timestamp(index);
    for (int slot = size_.warmup; slot < size_.calls(); ++slot) work_.enqueue(slot);
    timestamp(timestamp_count - 1);
  }

  // Leaves graph_ null if the calls cannot be captured. A call that fails for another reason fails again when
  // sample() makes it directly, and is reported there.
  void capture() {
    owned_graph graph = capture_graph(gpu_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, [&] { enqueue(); });
    if (!graph) return;
    std::size_t nodes = 0;
    require(gpu_.driver.list_nodes(graph.get(), nullptr, &nodes));
    if (nodes == timestamp_count) {
      gpu_.driver.wait(CU_STREAM_LEGACY);  // the work probably went there, and still uses the copies
      fail(errc::argument,
           "the call put no work on the stream that it was given, so there is nothing to time. A callable "
           "must launch on its first parameter, and a grid must not be empty.");
    }
    graph_ = std::move(graph);
  }

  const gpu_session& gpu_;
  buffer_copies& data_;
  timed_call& work_;
  batch_size size_;
  owned_graph graph_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
