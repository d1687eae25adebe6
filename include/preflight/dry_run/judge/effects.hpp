// What a launch on the GPU may do to memory, for those who must copy or protect it.
#pragma once

#include <preflight/dry_run/judge/verdict.hpp>
#include <preflight/dry_run/queries.hpp>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

PREFLIGHT_LOCAL inline std::shared_ptr<known_kernel> known_on_gpu(kernel_state& kernel,
                                                                  const binding& bound) {
  return knowledge::of_process().kernel(kernel, bound.function, {bound.device.sm, bound.kernel.compiled_for});
}

// Nothing here depends on CUDA's allocations.
struct PREFLIGHT_LOCAL followed_call {
  followed_call(std::shared_ptr<known_kernel> its_kernel, const judged_launch& its_launch)
      : kernel(std::move(its_kernel)), launch(its_launch) {}
  explicit followed_call(const planned_call& call)
      : kernel(known_on_gpu(*call.plan.kernel, *call.plan.bound)),
        launch{*call.plan.described,
               call.plan.shape,
               call.arguments,
               call.plan.bound->device,
               call.plan.bound->kernel.static_shared,
               nullptr} {}

  bool is_followed() const {
    return !facts.why_not && !launch.described.skips_dry_run && !launch.shape.empty();
  }

  // Null if some accesses would be missing from it.
  std::shared_ptr<const footprint> whole_footprint(grouping groups) const {
    const auto found = is_followed() ? knowledge::of_process().footprint_of(*kernel, facts, groups) : nullptr;
    return found && !found->hides_accesses ? found : nullptr;
  }

  site_kind kind_of(const reach& of_one_site) const {
    for (const side* each : {&of_one_site.high, &of_one_site.low}) {
      if (each->furthest) return kernel->code.followed.sites[each->furthest->site].kind;
      if (each->beyond) return kernel->code.followed.sites[each->beyond->site].kind;
    }
    return site_kind::read;  // nothing is touched
  }

  const std::shared_ptr<known_kernel> kernel;
  const judged_launch launch;
  const facts_of_launch facts{kernel->code, launch};
};

PREFLIGHT_LOCAL inline launch_effects find_effects(const followed_call& call) {
  const auto count = static_cast<std::size_t>(call.launch.described.parameter_count);
  const kernel_code& code = call.kernel->code;
  launch_effects found{std::vector<argument_use>(count), code.variables};
  found.writes_surface =
      std::any_of(code.followed.sites.begin(), code.followed.sites.end(), [](const site& each) {
        return each.kind == site_kind::unknown_instruction &&
               (starts_with(each.detail, "sust") || starts_with(each.detail, "sured"));
      });
  const std::shared_ptr<const footprint> touched = call.whole_footprint(grouping::by_site);
  if (!touched) return found;
  found.is_followed = true;
  found.may_write_elsewhere = false;
  found.uses.assign(count, {false, false});
  bool has_loaded_pointers = false;
  for (const reach& each : touched->reaches) {
    if (!each.is_possible()) continue;
    const site_kind kind = call.kind_of(each);
    has_loaded_pointers |= each.from.kind == base_kind::absolute;
    found.may_write_elsewhere |= each.from.kind == base_kind::absolute && kind != site_kind::read;
    if (!each.from.is_argument()) continue;
    found.uses[each.from.index].may_read |= kind != site_kind::write;
    found.uses[each.from.index].may_write |= kind != site_kind::read;
  }
  if (has_loaded_pointers) found.uses.assign(count, {});
  const auto is_in_doubt = [](const reach& each) { return each.low.beyond || each.high.beyond; };
  found.takes_any_data = touched->failures_by_data == 0 && !touched->has_open_loop &&
                         touched->doubted_operands.empty() &&
                         (std::none_of(touched->reaches.begin(), touched->reaches.end(), is_in_doubt) ||
                          judge(*call.kernel, call.launch, true).give_verdict().found.remarks.empty());
  return found;
}

PREFLIGHT_LOCAL inline launch_effects find_effects(const CUDA_KERNEL_NODE_PARAMS_v2& node,
                                                   const std::vector<unsigned>& parameter_bytes,
                                                   const device_facts& device, const void* host_code) {
  std::vector<parameter> parameters;
  parameters.reserve(parameter_bytes.size());
  for (const unsigned bytes : parameter_bytes) parameters.push_back({value_kind::other, bytes});
  description described;
  described.parameters = parameters.data();
  described.parameter_count = static_cast<int>(parameters.size());
  launch_shape shape;
  shape.grid = {node.gridDimX, node.gridDimY, node.gridDimZ};
  shape.block = {node.blockDimX, node.blockDimY, node.blockDimZ};
  shape.shared_bytes = node.sharedMemBytes;
  knowledge& known = knowledge::of_process();
  return find_effects({known.adopt(known.find_near(host_code, node.func, {device.sm, 0})),
                       {described, shape, node.kernelParams, device, 0, nullptr}});
}

PREFLIGHT_LOCAL inline std::vector<argument_part> find_deciding_parts(const planned_call& given) {
  const followed_call call(given);
  const description& d = call.launch.described;
  std::vector<argument_part> parts;
  if (const auto touched = call.whole_footprint(grouping::by_origin)) {
    for (const argument_read& read : touched->reads)
      parts.push_back({read.argument, read.offset, read.bytes, read.bits_used});
  } else {
    for (int i = 0; i < d.parameter_count; ++i) {
      if (d.parameters[i].kind != value_kind::pointer)
        parts.push_back({i, 0, static_cast<int>(d.parameters[i].bytes)});
    }
  }
  return parts;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
