// The configure gate: holds a request against the device and the compiled kernel.
#pragma once

#include <preflight/runtime/failure.hpp>
#include <preflight/runtime/residency.hpp>

namespace preflight::detail {

PREFLIGHT_LOCAL PREFLIGHT_COLD inline const binding* bind_or_refuse(prepared_launch& plan,
                                                                    stream_context& context) noexcept {
  binding fresh;
  CUresult result = context.result();
  if (result == CUDA_SUCCESS) result = bind_anew(*plan.kernel, context, fresh);
  if (result == CUDA_SUCCESS) return find_binding(*plan.kernel, context.id());
  // What cudart answers for a function that it does not know varies with its version.
  if (fresh.device.sm != 0 && !fresh.handle && result == CUDA_ERROR_INVALID_HANDLE) {
    result = to_driver(cudaErrorInvalidDeviceFunction);
  }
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
                                                          residency* resident) noexcept {
  CUresult result = context.enter();
  if (result == CUDA_SUCCESS) result = opt_in(context.calls, bound, plan.shape);
  if (result == CUDA_SUCCESS && resident) {
    result = ask_residency(context.calls, bound, plan.shape, plan.attributes.get(), *resident);
  }
  if (result != CUDA_SUCCESS) plan.refusal = launch_failure(result, plan, bound);
  return result == CUDA_SUCCESS;
}

// Leaves the plan with a binding and a shape, or with a refusal.
PREFLIGHT_LOCAL PREFLIGHT_HOT inline void check_request(prepared_launch& plan, const request& asked,
                                                        stream_context& context, span_slot* slots,
                                                        block_search best_block) noexcept {
  const binding* bound =
      context.result() == CUDA_SUCCESS && !is_exiting() ? find_binding(*plan.kernel, context.id()) : nullptr;
  if (PREFLIGHT_UNLIKELY(!bound)) bound = bind_or_refuse(plan, context);
  if (PREFLIGHT_UNLIKELY(!bound)) return;

  const launch_case c{*plan.described, asked, bound->kernel, bound->device, best_block};
  if (const violation v = settle_block(c, plan.shape, slots)) return refuse_violation(plan, v, c);
  residency resident;
  const bool ask = needs_residency(asked, plan.shape);
  if ((ask || needs_shared_opt_in(*bound, plan.shape)) &&
      !consult_driver(plan, *bound, context, ask ? &resident : nullptr)) {
    return;
  }
  if (const violation v = settle_grid(c, resident, plan.shape)) return refuse_violation(plan, v, c);
  plan.bound = bound;
}

// An attribute that has an option or a trait of its own joins the request, so that it meets the same checks.
PREFLIGHT_LOCAL inline bool take_attribute(prepared_launch& plan, request& asked,
                                           const cudaLaunchAttribute& given) noexcept {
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

PREFLIGHT_LOCAL PREFLIGHT_COLD inline void refuse_empty_ref(prepared_launch& plan) noexcept {
  plan.refusal =
      refuse(plan, errc::descriptor, "the kernel_ref is empty. Give it a kernel before configure.");
}

PREFLIGHT_LOCAL PREFLIGHT_HOT inline void prepare(prepared_launch& plan, const request& asked,
                                                  span_slot* slots, block_search best_block) noexcept {
  if (PREFLIGHT_UNLIKELY(!plan.kernel)) return refuse_empty_ref(plan);
  plan.min_occupancy = asked.min_occupancy;
  stream_context context(plan.stream);
  check_request(plan, asked, context, slots, best_block);
}

// The same launch, checked for another context. Its sizes stay as they are: the caller has read them, and may
// have allocated for them. `spans` are the addresses of its span slots.
PREFLIGHT_LOCAL PREFLIGHT_COLD inline prepared_launch check_again(const prepared_launch& plan,
                                                                  stream_context& context,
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
  check_request(again, asked, context, nullptr, nullptr);
  return again;
}

}  // namespace preflight::detail
