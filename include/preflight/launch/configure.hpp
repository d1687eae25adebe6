// The configure gate: holds a request against the device and the compiled kernel.
#pragma once

#include <preflight/driver/residency.hpp>
#include <preflight/launch/failure.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

PREFLIGHT_LOCAL PREFLIGHT_COLD inline const binding* bind_or_refuse(prepared_launch& plan,
                                                                    stream_context& context) noexcept {
  binding fresh;
  CUresult result = context.result();
  if (result == CUDA_SUCCESS) result = bind_anew(*plan.kernel, context, fresh);
  if (result == CUDA_SUCCESS) return find_binding(*plan.kernel, context.id());
  plan.refusal = cuda_failure(result, &plan, &fresh.device);
  return nullptr;
}

PREFLIGHT_COLD inline void refuse_violation(prepared_launch& plan, const violation& v,
                                            const launch_case& c) noexcept {
  text why;
  explain(why, v, c, plan.shape);
  plan.refusal = refuse(plan, code_of(v.broken), why.c_str());
}

PREFLIGHT_LOCAL PREFLIGHT_COLD inline bool consult_driver(prepared_launch& plan, const binding& bound,
                                                          stream_context& context,
                                                          residency& resident) noexcept {
  CUresult result = context.enter();
  if (result == CUDA_SUCCESS) result = opt_in(context.calls, bound, plan.shape);
  if (result == CUDA_SUCCESS)
    result = ask_residency(context.calls, bound, plan.shape, plan.attributes.get(), resident);
  if (result != CUDA_SUCCESS) plan.refusal = launch_failure(result, plan, bound);
  return result == CUDA_SUCCESS;
}

PREFLIGHT_COLD inline void refuse_empty_ref(prepared_launch& plan) noexcept {
  plan.refusal =
      refuse(plan, errc::descriptor, "the kernel_ref is empty. Give it a kernel before configure.");
}

// Leaves the plan with a binding and a shape, or with a refusal.
PREFLIGHT_LOCAL PREFLIGHT_COLD inline void prepare(prepared_launch& plan, const request& asked,
                                                   span_slot* slots, block_search best_block) noexcept {
  if (PREFLIGHT_UNLIKELY(!plan.kernel)) return refuse_empty_ref(plan);
  stream_context context(plan.stream);
  const binding* bound =
      context.result() == CUDA_SUCCESS && !is_exiting() ? find_binding(*plan.kernel, context.id()) : nullptr;
  if (PREFLIGHT_UNLIKELY(!bound)) bound = bind_or_refuse(plan, context);
  if (PREFLIGHT_UNLIKELY(!bound)) return;

  const launch_case c{*plan.described, asked, bound->kernel, bound->device, best_block};
  if (const violation v = settle_block(c, plan.shape, slots)) return refuse_violation(plan, v, c);
  residency resident;
  if (needs_residency(asked, plan.shape) && !consult_driver(plan, *bound, context, resident)) return;
  if (const violation v = settle_grid(c, resident, plan.shape)) return refuse_violation(plan, v, c);
  plan.min_occupancy = asked.min_occupancy;
  plan.bound = bound;
}

// Null unless the kernel has been used in the stream's context.
PREFLIGHT_LOCAL PREFLIGHT_HOT inline const binding* known_binding(const kernel_state* kernel,
                                                                  cudaStream_t stream) noexcept {
  const stream_context context(stream);
  return kernel && context.result() == CUDA_SUCCESS && !is_exiting() ? find_binding(*kernel, context.id())
                                                                     : nullptr;
}

// What prepare does for a request that passes with no question to the driver; false for any other. Inlined
// where the descriptor and most options are constants, the rules shrink to a few comparisons.
PREFLIGHT_LOCAL PREFLIGHT_INLINE inline bool prepare_quickly(prepared_launch& plan, const binding& bound,
                                                             const description& described,
                                                             const request& asked,
                                                             span_slot* slots) noexcept {
  const launch_case c{described, asked, bound.kernel, bound.device, nullptr};
  launch_shape shape;
  if (has_cluster(c) || settle_block(c, shape, slots) || needs_residency(asked, shape) ||
      settle_grid(c, {}, shape))
    return false;
  plan.shape = shape;
  plan.bound = &bound;
  return true;
}

// An attribute that has an option or a trait of its own joins the request, so that it meets the same checks.
PREFLIGHT_LOCAL inline bool take_option(prepared_launch& plan, request& asked,
                                        const attribute_option& option) noexcept {
  const cudaLaunchAttribute& given = option.value;
  if (given.id == cudaLaunchAttributeIgnore) return true;
  if (given.id == cudaLaunchAttributeCooperative) {
    asked.cooperative = asked.cooperative || given.val.cooperative != 0;
  } else if (given.id == cudaLaunchAttributeProgrammaticStreamSerialization) {
    asked.overlap_previous = asked.overlap_previous || given.val.programmaticStreamSerializationAllowed != 0;
  } else if (given.id == cudaLaunchAttributeClusterDimension) {
    const extent cluster{given.val.clusterDim.x, given.val.clusterDim.y, given.val.clusterDim.z};
    if (asked.has_cluster &&
        (cluster.x != asked.cluster.x || cluster.y != asked.cluster.y || cluster.z != asked.cluster.z)) {
      plan.refusal =
          refuse(plan, errc::cluster, "an attribute gives a second, different cluster size. Give one.");
      return false;
    }
    asked.has_cluster = true;
    asked.cluster = cluster;
  } else {
    if (!plan.attributes.get()) {
      auto* const store = static_cast<attribute_store*>(std::calloc(1, sizeof(attribute_store)));
      if (!store) {
        plan.refusal = refuse(plan, errc::cuda, "the host is out of memory.");
        return false;
      }
      static_cast<counted&>(*store) = {1, std::free};
      plan.attributes = counted_ref<attribute_store>(store);
    }
    attribute_store& store = *plan.attributes.get();
    std::memcpy(&store.items[store.count++], &given, sizeof(given));
  }
  return true;
}

template <class Option>
bool take_option(prepared_launch& /*plan*/, request& /*asked*/, const Option& /*option*/) noexcept {
  return true;
}

// The same launch, checked for the context that its stream has now. Its sizes stay as they are: the caller
// has read them, and may have allocated for them. `spans` are the addresses of its span slots.
PREFLIGHT_LOCAL PREFLIGHT_COLD inline prepared_launch check_again(const prepared_launch& plan,
                                                                  void* const* spans) noexcept {
  const description& d = *plan.described;
  request asked;
  asked.grid = to_extent(plan.shape.grid);
  asked.automatic_block = false;
  asked.block = to_extent(plan.shape.block);
  if (d.span_count == 0 && d.array_count == 1) {
    asked.shared_counts[0] = plan.shape.shared_bytes / d.arrays[0].element_bytes;
  }
  for (int i = 0; i < d.span_count; ++i)
    asked.shared_counts[i] = static_cast<const span_slot*>(spans[i])->size;
  asked.has_cluster = plan.shape.cluster.x != 0;
  asked.cluster = to_extent(plan.shape.cluster);
  asked.cooperative = plan.shape.cooperative;
  asked.overlap_previous = plan.shape.overlap_previous;
  asked.min_occupancy = plan.min_occupancy;

  prepared_launch again = plan;
  again.bound = nullptr;
  again.shape = {};
  prepare(again, asked, nullptr, nullptr);
  return again;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
