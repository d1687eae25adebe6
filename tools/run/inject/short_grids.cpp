#include "run/inject/short_grids.hpp"

#include <pthread.h>

#include <cstdlib>
#include <list>

namespace preflight::detail::run {
namespace {

bool overlaps(const address_range& a, const address_range& b) { return a.begin < b.end && b.begin < a.end; }
bool encloses(const address_range& outer, const address_range& inner) {
  return outer.begin <= inner.begin && inner.end <= outer.end;
}

class part_registry {
 public:
  std::mutex mutex;

  void remember(const address_range& written) {
    const std::lock_guard<std::mutex> lock(mutex);
    earlier_writes_[writes_seen_++ % max_writes] = written;
  }

  // An array may be filled by several launches, in any order. One that has written this launch's own part too
  // has only given the array its first values.
  void add(const unwritten_part& part) {
    const std::lock_guard<std::mutex> lock(mutex);
    for (const address_range& each : earlier_writes_) {
      if (overlaps(each, part.bytes) && encloses(part.array, each) && !encloses(each, part.written)) return;
    }
    for (const unwritten_part& each : parts_) {
      if (each.bytes.begin == part.bytes.begin && each.bytes.end == part.bytes.end) return;
    }
    if (parts_.size() == max_parts) parts_.pop_front();
    parts_.push_back(part);
    has_unwritten_parts = true;
  }

  // Removes the parts that `picks` does, and returns them.
  template <class Picks>
  std::list<unwritten_part> take(const Picks& picks) {
    std::list<unwritten_part> taken;
    if (!has_unwritten_parts) return taken;
    const std::lock_guard<std::mutex> lock(mutex);
    for (auto each = parts_.begin(); each != parts_.end();) {
      const auto next = std::next(each);
      if (picks(*each)) taken.splice(taken.end(), parts_, each);
      each = next;
    }
    has_unwritten_parts = !parts_.empty();
    return taken;
  }

  // In a forked child, which must not report its parent's parts again.
  void unlock_in_child() {
    parts_.clear();
    mutex.unlock();
  }

 private:
  static constexpr std::size_t max_writes = 1024;
  static constexpr std::size_t max_parts = 1024;

  std::list<unwritten_part> parts_;
  address_range earlier_writes_[max_writes] = {};
  std::size_t writes_seen_ = 0;
};

part_registry& registry = *new part_registry;

[[maybe_unused]] const int fork_handlers = pthread_atfork(
    [] { registry.mutex.lock(); }, [] { registry.mutex.unlock(); }, [] { registry.unlock_in_child(); });

template <class Picks>
void report_parts(const char* occasion, const Picks& picks) {
  for (unwritten_part& each : registry.take(picks)) {
    each.finding.explanation.insert(each.finding.explanation.find(". The grid"), occasion);
    the_recorder().report(each.finding);
  }
}

void follow_write(const address_range& written) {
  registry.take([&](const unwritten_part& each) { return overlaps(each.bytes, written); });
}

bool is_read_by(const unwritten_part& part, const address_range& read) {
  return overlaps(part.is_solid ? part.bytes : address_range{part.bytes.begin, part.bytes.begin + 1}, read);
}

// PyTorch's own kernels have no PTX. Its reductions write only their result, and its elementwise kernels only
// the first of the pointers in their third parameter.
bool only_reads_through(const std::string& symbol, int argument, unsigned byte) {
  if (!starts_with(symbol, "_ZN2at6native")) return false;
  const bool is_elementwise =
      contains(symbol, "vectorized_elementwise_kernel") || contains(symbol, "unrolled_elementwise_kernel");
  return contains(symbol, "13reduce_kernel") || (is_elementwise && argument == 2 && byte != 0);
}

void follow_unchecked_launch(const std::string& symbol, const description& described,
                             void* const* arguments) {
  for (int i = 0; i < described.parameter_count; ++i) {
    for (unsigned byte = 0; byte + sizeof(counter) <= described.parameters[i].bytes;
         byte += sizeof(counter)) {
      counter word = 0;
      std::memcpy(&word, static_cast<const char*>(arguments[i]) + byte, sizeof(word));
      if (word >> 32 == 0) continue;
      registry.take([&](const unwritten_part& each) {
        return overlaps(each.array, {word, word + 1}) &&
               (word >= each.bytes.begin || !only_reads_through(symbol, i, byte));
      });
    }
  }
}

}  // namespace

void remember_writes(const std::vector<address_range>& writes) {
  for (const address_range& each : writes) registry.remember(each);
}

void follow_launch(const launch_memory* memory, const std::string& symbol, const description& described,
                   void* const* arguments) {
  if (!memory || !memory->is_whole) follow_unchecked_launch(symbol, described, arguments);
  if (!memory) return;
  if (memory->may_write_anywhere) forget_unwritten_parts();
  for (const address_range& each : memory->writes) follow_write(each);
  for (const address_range& read : memory->sure_reads)
    report_parts(" before a launch reads them",
                 [&](const unwritten_part& each) { return is_read_by(each, read); });
  for (const unwritten_part& each : memory->unwritten) {
    [[maybe_unused]] static const int at_exit = std::atexit(
        [] { report_parts(" before the program ends", [](const unwritten_part& /*any*/) { return true; }); });
    registry.add(each);
  }
}

void follow_copy(const address_range& from, const address_range& to) {
  report_parts(" before they are copied", [&](const unwritten_part& each) { return is_read_by(each, from); });
  follow_write(to);
  if (to.begin != to.end) registry.remember(to);
}

void follow_free(unsigned long long begin) {
  report_parts(" before they are freed",
               [&](const unwritten_part& each) { return each.array.begin == begin; });
}

void forget_unwritten_parts(bool keeps_those_of_graphs) {
  registry.take([&](const unwritten_part& each) { return !(keeps_those_of_graphs && each.is_for_graph); });
}

}  // namespace preflight::detail::run
