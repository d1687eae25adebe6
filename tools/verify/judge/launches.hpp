// Holds the launches that are written with <<<>>> against their kernels. A name may stand for many kernels,
// and a launch draws a finding only if it is wrong for all of them.
#pragma once

#include "verify/judge/code_rules.hpp"

namespace preflight::detail::verify {

class launch_judge {
 public:
  void add(const compiled_kernel_code& kernel) {
    const kernel_build& with_extern = with_extern_shared(kernel);
    const bool needs_extern = !with_extern.extern_array.empty() && !with_extern.can_switch_off_extern;
    const demands own{&kernel, needs_extern ? &with_extern : nullptr, synchronises_grid(kernel),
                      severity_of_grid_sync(kernel)};
    for (const unit* const home : {static_cast<const unit*>(kernel.home), any_object}) {
      for (const std::string& name : {bare_name(kernel.name), unqualified(kernel.name)})
        by_name_.try_emplace({home, name}, own).first->second.keep_common(own);
    }
  }

  // Gives `say` the kernel's name, the launch's place and each verdict.
  template <class Say>
  void judge(unit& object, Say say) const {
    if (object.images().empty()) return;
    for (const launch_site& launch : object.sites().launches) {
      const demands* const needed = demands_of(launch, object);
      if (!needed) continue;
      for (const verdict& each : {verdict{severity::error, missing_shared(launch, *needed)},
                                  verdict{severity::error, large_block(launch, *needed)},
                                  verdict{needed->without_cooperation, not_cooperative(*needed)}}) {
        if (!each.text.empty()) say(launch.kernel, launch.location, each);
      }
    }
  }

 private:
  static constexpr const unit* any_object = nullptr;

  static int most_threads(const compiled_kernel_code& kernel) {
    return with_fewest_threads(kernel).facts.max_threads;
  }

  struct demands {
    const compiled_kernel_code* roomiest;
    const kernel_build* with_extern;
    bool is_cooperative;
    severity without_cooperation;

    void keep_common(const demands& other) {
      if (most_threads(*other.roomiest) > most_threads(*roomiest)) roomiest = other.roomiest;
      if (!other.with_extern) with_extern = nullptr;
      is_cooperative = is_cooperative && other.is_cooperative;
      without_cooperation = std::min(without_cooperation, other.without_cooperation);
    }
  };

  const demands* demands_of(const launch_site& launch, unit& object) const {
    const kernel_site* const site = object.sites().kernel_named(launch.kernel);
    if (!site) return nullptr;
    // An overload may be in another object.
    const unit* const home = site->last_line == 0 || site->is_overloaded ? any_object : &object;
    for (const std::string& name : {unqualified(launch.kernel), bare_name(launch.kernel)}) {
      if (const auto found = by_name_.find({home, name}); found != by_name_.end()) return &found->second;
    }
    return nullptr;
  }

  static std::string missing_shared(const launch_site& launch, const demands& needed) {
    if (!launch.lacks_shared_size || !needed.with_extern) return {};
    return joined("uses the extern __shared__ array '", needed.with_extern->extern_array,
                  "', but this launch gives it 0 bytes. Write its size in bytes third between <<< and >>>.");
  }

  static std::string large_block(const launch_site& launch, const demands& needed) {
    const kernel_build& build = with_fewest_threads(*needed.roomiest);
    const int most = build.facts.max_threads;
    if (launch.threads <= most) return {};
    const std::string cause = most == build.launch_bound ? joined("has __launch_bounds__(", most, ")")
                              : most < device_facts{}.threads_per_block
                                  ? joined("uses ", build.facts.registers, " registers")
                                  : "has the GPU's limit of threads";
    return joined(cause, " on ", build.architecture, ", so a block can have at most ", most,
                  " threads, but this launch has ", launch.threads, ". Launch a smaller block.");
  }

  static std::string not_cooperative(const demands& needed) {
    if (!needed.is_cooperative) return {};
    return "synchronises its grid, which faults under <<<>>>. Launch it with cudaLaunchCooperativeKernel, or "
           "through a descriptor with pf::cooperative.";
  }

  std::map<std::pair<const unit*, std::string>, demands> by_name_;
};

}  // namespace preflight::detail::verify
