// Saves and restores memory that calls change in place, since no argument can redirect them to a copy.
#pragma once

#include <preflight/tune/measure/differences.hpp>
#include <preflight/tune/measure/regions.hpp>

#include <deque>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

class PREFLIGHT_LOCAL saved_memory {
 public:
  struct part {
    address_range range;
    std::string name;  // for messages
    device_memory backup;
    bool is_changed = false;  // by some call so far

    std::size_t bytes() const { return range.end - range.begin; }
  };

  explicit saved_memory(const gpu_session& gpu) : gpu_(gpu) {}
  saved_memory(const saved_memory&) = delete;
  saved_memory& operator=(const saved_memory&) = delete;
  ~saved_memory() {
    try {
      restore_all();
      gpu_.wait();
    } catch (const error&) {  // NOLINT(bugprone-empty-catch): the context is lost, and its memory with it
    }
  }

  const std::deque<part>& parts() const { return parts_; }

  // False if the range is already saved.
  bool add(const address_range& range, const std::string& name) {
    const auto has_it = [&](const part& each) {
      return each.range.begin <= range.begin && range.end <= each.range.end;
    };
    if (std::any_of(parts_.begin(), parts_.end(), has_it)) return false;
    part added{range, name, device_memory(range.end - range.begin)};
    if (added.backup.start() == 0)
      fail(errc::cuda,
           joined("out of memory: the calls may change ", name, ", and its ", mebibytes(added.bytes()),
                  " cannot be saved. Free some, or pass it as a pf::buffer, of const if it is only read."),
           cudaErrorMemoryAllocation);
    gpu_.copy(added.backup.start(), range.begin, added.bytes());
    parts_.push_back(std::move(added));
    return true;
  }

  std::optional<std::size_t> first_change(const part& one) const {
    return first_different_byte(gpu_, one.backup.start(), one.range.begin, one.bytes());
  }

  void note_changes() {
    for (part& each : parts_) each.is_changed = each.is_changed || first_change(each);
  }

  void restore_changed() const {
    for (const part& each : parts_) {
      if (each.is_changed) gpu_.copy(each.range.begin, each.backup.start(), each.bytes());
    }
  }

  void restore_all() {
    note_changes();
    restore_changed();
  }

 private:
  const gpu_session& gpu_;
  std::deque<part> parts_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
