// What a launch on the GPU may do to memory, for the tuner, which must copy or protect that memory.
#pragma once

#include <preflight/dry_run/check/launch_checker.hpp>
#include <preflight/dry_run/queries.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

PREFLIGHT_LOCAL inline std::shared_ptr<cached_kernel> cached_kernel_for(kernel_state& kernel,
                                                                        const binding& bound) {
  return analysis_cache::instance().kernel(kernel, bound.function,
                                           {bound.device.sm, bound.kernel.compiled_for});
}

// A launch whose analysis does not consult CUDA's allocations.
struct PREFLIGHT_LOCAL analysed_call {
  analysed_call(std::shared_ptr<cached_kernel> its_kernel, const launch_to_check& its_launch)
      : kernel(std::move(its_kernel)), launch(its_launch) {}
  explicit analysed_call(const planned_call& call)
      : kernel(cached_kernel_for(*call.plan.kernel, *call.plan.bound)),
        launch{*call.plan.described,
               call.plan.shape,
               call.arguments,
               call.plan.bound->device,
               call.plan.bound->kernel.static_shared,
               nullptr} {}

  bool is_analysed() const {
    return !inputs.why_not && !launch.described.skips_dry_run && !launch.shape.empty();
  }

  // Null if some accesses would be missing from it.
  std::shared_ptr<const footprint> complete_footprint(grouping groups) const {
    const auto found =
        is_analysed() ? analysis_cache::instance().footprint_of(*kernel, inputs, groups) : nullptr;
    return found && !found->hides_accesses ? found : nullptr;
  }

  site_kind kind_of(const reach& of_one_site) const {
    return kernel->code.lowered.sites[of_one_site.sites[0].site].kind;
  }

  const std::shared_ptr<cached_kernel> kernel;
  const launch_to_check launch;
  const inputs_of_launch inputs{kernel->code, launch};
};

// Whether no contents of its arrays can lead the launch out of bounds, to an assert or into an endless loop.
PREFLIGHT_LOCAL inline bool takes_any_data(const analysed_call& call, const footprint& touched) {
  const auto has_unknown = [](const std::vector<site_verdict>& verdicts, const auto& counts) {
    return std::any_of(verdicts.begin(), verdicts.end(), [&](const site_verdict& v) {
      return v.result == verdict::unknown && counts(v.reason);
    });
  };
  if (touched.failures_by_data != 0 || touched.has_open_loop ||
      has_unknown(touched.verdicts, [](unknown_reason reason) { return reason == unknown_reason::data; }))
    return false;
  return std::all_of(touched.reaches.begin(), touched.reaches.end(),
                     [](const reach& r) { return r.is_exact(); }) ||
         !has_unknown(checked_launch(*call.kernel, call.launch, wanted::all_verdicts).verdicts.all(),
                      [](unknown_reason reason) { return reason != unknown_reason::layout; });
}

PREFLIGHT_LOCAL inline launch_effects find_effects(const analysed_call& call) {
  const auto count = static_cast<std::size_t>(call.launch.described.parameter_count);
  const kernel_code& code = call.kernel->code;
  launch_effects found{std::vector<argument_use>(count), code.variables};
  found.writes_surface =
      std::any_of(code.lowered.sites.begin(), code.lowered.sites.end(), [](const site& each) {
        return starts_with(each.opcode(), "sust") || starts_with(each.opcode(), "sured");
      });
  const std::shared_ptr<const footprint> touched = call.complete_footprint(grouping::by_site);
  if (!touched) return found;
  found.is_analysed = true;
  found.may_write_elsewhere = false;
  found.uses.assign(count, {false, false});
  bool has_loaded_pointers = false;
  for (const reach& each : touched->reaches) {
    if (!each.is_possible()) continue;
    const site_kind kind = call.kind_of(each);
    has_loaded_pointers |= each.array.kind == base_kind::absolute;
    found.may_write_elsewhere |= each.array.kind == base_kind::absolute && kind != site_kind::read;
    if (!each.array.is_argument()) continue;
    found.uses[each.array.index].may_read |= kind != site_kind::write;
    found.uses[each.array.index].may_write |= kind != site_kind::read;
  }
  if (has_loaded_pointers) found.uses.assign(count, {});
  found.takes_any_data = takes_any_data(call, *touched);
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
  analysis_cache& known = analysis_cache::instance();
  return find_effects({known.adopt(known.find_near(host_code, node.func, {device.sm, 0})),
                       {described, shape, node.kernelParams, device, 0, nullptr}});
}

PREFLIGHT_LOCAL inline std::vector<argument_part> find_deciding_parts(const planned_call& given) {
  const analysed_call call(given);
  const description& d = call.launch.described;
  std::vector<argument_part> parts;
  if (const auto touched = call.complete_footprint(grouping::by_array)) {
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
}  // namespace preflight::detail::analysis
