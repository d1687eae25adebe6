// Times calls that follow one another on the GPU, each on data of its own.
#pragma once

#include <preflight/tune/measure/capture.hpp>
#include <preflight/tune/measure/copies.hpp>
#include <preflight/tune/measure/samples.hpp>

#include <array>
#include <cmath>
#include <functional>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

struct job {
  std::function<void(int slot)> queue;  // one call, on the helpers' stream
  bool can_be_captured = true;
};

struct batch_size {
  int lead = 0;  // untimed calls, which bring the code into the cache and start the writes back to memory
  int timed = 1;

  int calls() const { return lead + timed; }
};

// For calls of about `microseconds` each, on `bytes` of data.
inline batch_size size_for(double microseconds, std::size_t bytes, std::size_t cache) {
  constexpr double batch_microseconds = 600;
  constexpr double most_timed = 256;
  const auto timed = static_cast<int>(std::min(std::ceil(batch_microseconds / microseconds), most_timed));
  const int lead = slots_within(2 * cache, bytes, timed / 2 + 1);
  return {microseconds > 10 * batch_microseconds ? 0 : lead, timed};
}

inline batch_size cut_to(batch_size wanted, int slots) {
  if (wanted.calls() <= slots) return wanted;
  const int lead = std::min(wanted.lead, (slots + 2) / 4);
  return {lead, slots - lead};
}

// The calls stand between kernels that read the GPU's clock, all in one graph, so that none waits for the
// host. Two more of those in a row show what such a kernel costs, which is taken off. Events would add
// microseconds that cannot be.
class PREFLIGHT_LOCAL batch {
 public:
  batch(const gpu& on, copies& data, job& work, batch_size size)
      : on_(on), data_(data), work_(work), size_(size) {
    if (work.can_be_captured) capture();
  }

  // The microseconds of one call.
  double sample() {
    data_.restore_changed(size_.calls());
    data_.evict();
    // Each sample has a new instance, because the evictor also pushes an old one's launches out of the cache,
    // which was seen to add 0.2 us to each call.
    const owned_instance instance = instantiate(on_, graph_);
    work_.can_be_captured = instance != nullptr;
    instance ? launch_graph(on_, instance) : queue();
    const auto stamps = on_.download<std::array<long long, stamp_count>>(on_.answers());
    const long long nanoseconds = (stamps[3] - stamps[2]) - (stamps[2] - stamps[1]);
    return static_cast<double>(std::max(nanoseconds, 1LL)) * 1e-3 / size_.timed;
  }

 private:
  // Stamp 0 absorbs the end of earlier work, 1 to 2 is the cost of a stamp, and 2 to 3 holds the timed calls.
  static constexpr int stamp_count = 4;

  void stamp(int index) const { on_.launch(on_.own.stamp, 1, 1, on_.answers() + index * sizeof(long long)); }

  void queue() {
    for (int slot = 0; slot < size_.lead; ++slot) work_.queue(slot);
    for (int index = 0; index < stamp_count - 1; ++index) stamp(index);
    for (int slot = size_.lead; slot < size_.calls(); ++slot) work_.queue(slot);
    stamp(stamp_count - 1);
  }

  // Leaves no graph if the calls do what a capture forbids. A call that fails for another reason fails again
  // when sample() makes it directly, and is reported there.
  void capture() {
    owned_graph graph = captured(on_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, [&] { queue(); });
    if (!graph) return;
    std::size_t nodes = 0;
    require(on_.calls.list_nodes(graph.get(), nullptr, &nodes));
    if (nodes == stamp_count) {
      on_.calls.wait(CU_STREAM_LEGACY);  // where its work most likely went, which still uses the copies
      fail(errc::argument,
           "the call put no work on the stream that it was given, so there is nothing to time. A callable "
           "must launch on its first parameter, and a grid must not be empty.");
    }
    graph_ = std::move(graph);
  }

  const gpu& on_;
  copies& data_;
  job& work_;
  batch_size size_;
  owned_graph graph_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
