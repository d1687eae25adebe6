// The configure gate: holds a request against the device and the compiled kernel.
#pragma once

#include <preflight/check/shortcut.hpp>
#include <preflight/driver/residency.hpp>
#include <preflight/launch/failure.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// The slow path: binds the kernel if `bound` is null, and runs every rule.
PREFLIGHT_COLD inline status prepare_by_rules(prepared_launch& plan, const binding* bound,
                                              stream_context& context, const request& asked, span_slot* slots,
                                              block_search search) noexcept {
  if (!plan.kernel)
    return refuse(plan, errc::descriptor, "the kernel_ref is empty. Give it a kernel before configure.");
  CUresult result = context.result();
  if (!bound) {
    binding fresh;
    if (result == CUDA_SUCCESS) result = bind_anew(*plan.kernel, context, fresh);
    if (result != CUDA_SUCCESS) return cuda_failure(result, &plan, &fresh.device);
    bound = find_binding(*plan.kernel, context.id());
  }

  launch_shape& shape = plan.shape;
  const launch_case c{*plan.described, asked, bound->kernel, bound->device, search};
  violation broken = settle_block(c, shape, slots);
  if (!broken) broken = settle_features(c, shape);
  residency resident;
  const bool asks_driver = !broken && needs_residency(asked, shape);
  if (asks_driver) {
    result = context.enter();
    if (result == CUDA_SUCCESS)
      result = ask_residency(context.calls, *bound, shape, plan.attributes.get(), resident);
    if (result != CUDA_SUCCESS) return launch_failure(result, plan, *bound);
  }
  if (!broken) broken = settle_grid(c, resident, shape);
  if (broken) {
    if (!asked.wants_reason) return {};
    text why;
    explain(why, broken, c, shape);
    return refuse(plan, code_of(broken.broken), why.c_str());
  }

  if (asked.is_plain && !asks_driver)
    bound->passed.add(passed_blocks::key_of(c.described, shape.block.x, shape.block.y, shape.block.z,
                                            shape.overlap_previous));
  plan.min_occupancy = asked.min_occupancy;
  plan.bound = bound;
  return {};
}

// Leaves the plan with a binding and a shape, or with no binding. `slots` and `search` may be null.
PREFLIGHT_HOT inline void prepare(prepared_launch& plan, const request& asked, span_slot* slots,
                                  block_search search) noexcept {
  stream_context context(plan.stream);
  plan.stream_owner = context.owner();
  const bool may_be_bound = plan.kernel && context.result() == CUDA_SUCCESS && !is_exiting();
  const binding* const bound =
      PREFLIGHT_UNLIKELY(!may_be_bound) ? nullptr : find_binding(*plan.kernel, context.id());
  if (PREFLIGHT_UNLIKELY(!bound || !take_shortcut(*plan.described, asked, bound->passed, bound->kernel,
                                                  bound->device, plan.shape, slots))) {
    plan.refusal = prepare_by_rules(plan, bound, context, asked, slots, search);
  } else {
    plan.bound = bound;
  }
}

// Prepares a copy of a plan for the context that its stream has now. Its sizes stay as they are: the caller
// has read them, and may have allocated for them. `spans` are the addresses of its span slots.
PREFLIGHT_COLD inline void rebind(prepared_launch& copy, void* const* spans) noexcept {
  const description& d = *copy.described;
  const launch_shape& shape = copy.shape;
  request asked;
  asked.grid = to_extent(shape.grid);
  asked.automatic_block = false;
  asked.block = to_extent(shape.block);
  if (d.span_count == 0 && d.array_count == 1)
    asked.shared_counts[0] = shape.shared_bytes / d.arrays[0].element_bytes;
  for (int i = 0; i < d.span_count; ++i)
    asked.shared_counts[i] = static_cast<const span_slot*>(spans[i])->size;
  asked.is_plain = false;
  asked.has_cluster = shape.cluster.x != 0;
  asked.cluster = to_extent(shape.cluster);
  asked.cooperative = shape.cooperative;
  asked.overlap_previous = shape.overlap_previous;
  asked.carveout = shape.carveout;
  asked.min_occupancy = copy.min_occupancy;

  copy.bound = nullptr;
  copy.shape = {};
  prepare(copy, asked, nullptr, nullptr);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
