// A launch as the dry run is given it, and its translation into the analysis's inputs.
#pragma once

#include <preflight/dry_run/cache/analysis_cache.hpp>
#include <preflight/dry_run/check/framework.hpp>
#include <preflight/watch/watched_launch.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// What CUDA has said of allocations while a launch was checked.
struct seen_allocations {
  std::vector<address_range> ranges;
  bool are_all_plain = true;  // else the verdicts depend on more than these ranges

  void add(const allocated_range& found) {
    are_all_plain = are_all_plain && found.end != 0 && !found.may_have_holes;
    if (std::none_of(ranges.begin(), ranges.end(),
                     [&](const address_range& each) { return each.begin == found.begin; }))
      ranges.push_back(found);
  }
};

struct PREFLIGHT_LOCAL launch_to_check {
  const description& described;
  const launch_shape& shape;
  void* const* arguments;
  const device_facts& device;
  int static_shared;
  const watched_launch* on_gpu;    // null where CUDA is not asked about allocations
  bool may_lack_pointers = false;  // a null pointer is a placeholder, which an update of its node may fill in
  bool may_skip_wait = false;      // it may overlap the launch before it, and never wait for that one
  const framework_facts* framework = nullptr;
  seen_allocations* seen = nullptr;
};

PREFLIGHT_LOCAL inline launch_to_check as_launch_to_check(const watched_launch& launch) {
  return {launch.described,
          launch.shape,
          launch.arguments,
          launch.bound.device,
          launch.bound.kernel.static_shared,
          &launch};
}

class PREFLIGHT_LOCAL inputs_of_launch : public launch_inputs {
 public:
  const char* why_not = nullptr;  // the kernel cannot be analysed; it finishes "The launch is not checked: "

  inputs_of_launch(const kernel_code& kernel, const launch_to_check& launch) {
    const program& code = kernel.lowered;
    // Guards need the arguments of a kernel that cannot be analysed, too.
    const bool has_arguments =
        (kernel.why_not.empty() || !kernel.excerpt.empty()) && take_arguments(code, launch);
    if (!kernel.why_not.empty()) {
      why_not = kernel.why_not.c_str();
    } else if (!has_arguments) {
      why_not = "the kernel's parameters are not those of its PTX.";
    }
    const launch_shape& s = launch.shape;
    put(block, s.block);
    put(grid, s.grid);
    if (s.cluster.x != 0) put(cluster, s.cluster);
    shared_bytes = s.shared_bytes;
    // Extern shared memory follows what the driver reserves and the static size, which has the padding.
    const int start = round_up(launch.device.reserved_shared + launch.static_shared,
                               static_cast<int>(extern_base_alignment));
    if ((launch.on_gpu || kernel.knows_shared_layout) && start % code.extern_alignment == 0)
      extern_start = start;
  }
  inputs_of_launch(const inputs_of_launch&) = delete;
  inputs_of_launch& operator=(const inputs_of_launch&) = delete;

 private:
  static void put(unsigned (&lengths)[3], dim3 given) {
    lengths[0] = given.x;
    lengths[1] = given.y;
    lengths[2] = given.z;
  }

  bool take_arguments(const program& code, const launch_to_check& launch) {
    const description& d = launch.described;
    if (d.parameter_count != code.parameter_count ||
        d.parameter_count > static_cast<int>(code.variables.size()))
      return false;
    if (d.parameter_count > usual_parameters) many_views_.resize(d.parameter_count);
    argument_view* const views = many_views_.empty() ? few_views_ : many_views_.data();
    for (int i = 0; i < d.parameter_count; ++i) {
      const parameter& p = d.parameters[i];
      if (p.bytes != code.variables[i].bytes) return false;
      const argument_kind kind = i >= d.parameter_count - d.span_count ? argument_kind::span
                                 : p.kind == value_kind::pointer       ? argument_kind::pointer
                                 : p.kind == value_kind::other         ? argument_kind::object
                                 : p.kind == value_kind::real          ? argument_kind::real
                                                                       : argument_kind::integer;
      views[i] = {launch.arguments[i], p.bytes, kind};
    }
    arguments = views;
    return true;
  }

  static constexpr int usual_parameters = 12;
  argument_view few_views_[usual_parameters];  // so that a cached launch allocates nothing
  std::vector<argument_view> many_views_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
