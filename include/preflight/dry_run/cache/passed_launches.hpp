// A thread's latest launches that have passed in checked mode. One that is repeated only has its allocations
// looked at again.
#pragma once

#include <preflight/dry_run/check/launch.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

struct PREFLIGHT_LOCAL passed_launch {
  std::string key;  // empty if it is not to be used again
  seen_allocations seen;
  pointer_uses pointers;
  guard::guard_plan plan;

  bool still_holds(const driver& calls) const {
    return std::all_of(seen.ranges.begin(), seen.ranges.end(), [&](const address_range& each) {
      const allocated_range now = allocation_around(calls, each.begin);
      return now.begin == each.begin && now.end == each.end && !now.may_have_holes;
    });
  }
};

class PREFLIGHT_LOCAL passed_launches {
 public:
  // The entry that the launch has, if its key is key(); else the one to replace.
  passed_launch& entry_for(const watched_launch& launch, bool has_guards) {
    const launch_shape& s = launch.shape;
    key_.clear();
    add(__atomic_load_n(&launch.kernel.identity, __ATOMIC_RELAXED),
        reinterpret_cast<std::uintptr_t>(&launch.bound), launch.bound.context_id,
        reinterpret_cast<std::uintptr_t>(&launch.described), s.grid, s.block, s.cluster, s.shared_bytes,
        s.cooperative, s.overlap_previous, launch.is_for_graph, has_guards);
    for (int i = 0; i < launch.described.parameter_count; ++i) {
      const parameter& p = launch.described.parameters[i];
      key_.append(static_cast<const char*>(launch.arguments[i]), p.bytes);
      if (p.kind == value_kind::pointer && p.pointee != pointee_kind::none)
        add(range_in(launch.arguments[i]).bytes);
    }
    return entries_[std::hash<std::string>()(key_) % std::size(entries_)];
  }

  const std::string& key() const { return key_; }

 private:
  template <class... Parts>
  void add(const Parts&... parts) {
    char bytes[(sizeof(parts) + ...)];
    char* at = bytes;
    ((std::memcpy(at, &parts, sizeof(parts)), at += sizeof(parts)), ...);
    key_.append(bytes, sizeof(bytes));
  }

  std::string key_;
  passed_launch entries_[64];
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
