// A kernel's guarded copies, and which of them its latest launches have run.
#pragma once

#include <preflight/guard/plan.hpp>

#include <list>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// How a launch's verdicts are guarded. It holds for any launch with the same key, whose pointers have bounds
// of the same kinds.
struct PREFLIGHT_LOCAL guard_choice {
  std::uint64_t key = 0;
  std::vector<guard::root> pointers;  // whose bounds it depends on
  std::string bound_kinds;
  std::uint64_t far_scalars = 0;
  std::shared_ptr<const guard::guarded_copy> copy;  // null if no access can be guarded
  std::shared_ptr<const std::vector<guard::array_label>> labels;
  std::vector<bool> is_guarded;  // by site
  bool is_complete = true;       // every access that no site stands for has a guard
};

struct PREFLIGHT_LOCAL guard_cache {
  static constexpr std::size_t max_choices = 16;
  static constexpr std::size_t max_copies = 64;

  std::mutex mutex;
  std::unique_ptr<const guard::kernel_source> source;  // from the first launch that needs guards
  std::vector<guard::root> words;
  std::string is_pointer;  // as `values` was given it
  std::unique_ptr<const guard::provenance_analysis> values;
  std::list<std::shared_ptr<const guard_choice>> choices;  // this and the next have the latest first
  std::list<std::pair<std::string, std::shared_ptr<const guard::guarded_copy>>> copies;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
