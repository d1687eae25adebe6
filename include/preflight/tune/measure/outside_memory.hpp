// The user's memory that calls may change in place, since no argument leads straight to it. It is saved
// first, and put back.
#pragma once

#include <preflight/tune/measure/differences.hpp>
#include <preflight/tune/measure/regions.hpp>

#include <deque>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

class PREFLIGHT_LOCAL outside_memory {
 public:
  struct part {
    address_range range;
    std::string name;  // for messages
    device_memory saved;
    bool is_changed = false;  // by a call that was seen

    std::size_t bytes() const { return range.end - range.begin; }
  };

  explicit outside_memory(const gpu& on) : on_(on) {}
  outside_memory(const outside_memory&) = delete;
  outside_memory& operator=(const outside_memory&) = delete;
  ~outside_memory() {
    try {
      restore_all();
      on_.wait();
    } catch (const error&) {  // NOLINT(bugprone-empty-catch): the context is lost, and its memory with it
    }
  }

  const std::deque<part>& parts() const { return parts_; }

  // False if it is there already.
  bool add(const address_range& range, const std::string& name) {
    const auto has_it = [&](const part& each) {
      return each.range.begin <= range.begin && range.end <= each.range.end;
    };
    if (std::any_of(parts_.begin(), parts_.end(), has_it)) return false;
    part added{range, name, device_memory(range.end - range.begin)};
    if (added.saved.start() == 0) {
      const std::string why =
          joined("out of memory: the calls may change ", name, ", and its ", mebibytes(added.bytes()),
                 " cannot be saved. Free some, or pass it as a pf::buffer, of const if it is only read.");
      throw error(status(errc::cuda, why.c_str(), cudaErrorMemoryAllocation));
    }
    on_.copy(added.saved.start(), range.begin, added.bytes());
    parts_.push_back(std::move(added));
    return true;
  }

  std::optional<std::size_t> first_change(const part& one) const {
    return first_different_byte(on_, one.saved.start(), one.range.begin, one.bytes());
  }

  void note_changes() {
    for (part& each : parts_) each.is_changed = each.is_changed || first_change(each);
  }

  void restore_changed() const {
    for (const part& each : parts_) {
      if (each.is_changed) on_.copy(each.range.begin, each.saved.start(), each.bytes());
    }
  }

  void restore_all() {
    note_changes();
    restore_changed();
  }

 private:
  const gpu& on_;
  std::deque<part> parts_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
