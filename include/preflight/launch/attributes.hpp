// Applies each pf::attribute to a request, so that an attribute gets the same checks as the matching option.
#pragma once

#include <preflight/check/occupancy.hpp>
#include <preflight/launch/refusal.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Stores an attribute that is passed to the driver unchanged.
PREFLIGHT_LOCAL inline status store_attribute(prepared_launch& plan, request& requested,
                                              const attribute_option& option) noexcept {
  if (!plan.attributes.get()) {
    auto* const added = static_cast<attribute_store*>(std::calloc(1, sizeof(attribute_store)));
    if (!added) return refuse(plan, errc::cuda, "the host is out of memory.");
    static_cast<counted&>(*added) = {1, std::free};
    plan.attributes = counted_ref<attribute_store>(added);
  }
  attribute_store& store = *plan.attributes.get();
  const cudaLaunchAttribute& given = option.value;
  std::memcpy(&store.items[store.count++], &given, sizeof(given));

  if (given.id == cudaLaunchAttributeDeviceUpdatableKernelNode) {
    if (option.original && given.val.deviceUpdatableKernelNode.deviceUpdatable != 0)
      store.node_handle = &option.original->val.deviceUpdatableKernelNode.devNode;
  } else if (static_cast<int>(given.id) == carveout_attribute) {
    std::memcpy(&requested.carveout, &given.val, sizeof(requested.carveout));
    if (requested.carveout < no_carveout || requested.carveout > 100) {
      text why;
      why.add("the carveout attribute is %d, but it takes a percentage from 0 to 100.", requested.carveout);
      return refuse(plan, errc::shared_memory, why.c_str());
    }
    store.carveout_occupancy = compute_occupancy;
  }
  return {};
}

PREFLIGHT_LOCAL inline status apply_attribute(prepared_launch& plan, request& requested,
                                              const attribute_option& option) noexcept {
  const cudaLaunchAttribute& given = option.value;
  if (given.id == cudaLaunchAttributeCooperative) {
    requested.cooperative = requested.cooperative || given.val.cooperative != 0;
  } else if (given.id == cudaLaunchAttributeProgrammaticStreamSerialization) {
    requested.overlap_previous =
        requested.overlap_previous || given.val.programmaticStreamSerializationAllowed != 0;
  } else if (given.id == cudaLaunchAttributeClusterDimension) {
    const extent cluster{given.val.clusterDim.x, given.val.clusterDim.y, given.val.clusterDim.z};
    if (requested.has_cluster && (cluster.x != requested.cluster.x || cluster.y != requested.cluster.y ||
                                  cluster.z != requested.cluster.z)) {
      return refuse(plan, errc::cluster, "an attribute gives a second, different cluster size. Give one.");
    }
    requested.has_cluster = true;
    requested.cluster = cluster;
  } else if (given.id != cudaLaunchAttributeIgnore) {
    return store_attribute(plan, requested, option);
  }
  return {};
}

// Returns false, with the error in plan.refusal, if an attribute is invalid.
PREFLIGHT_LOCAL inline bool apply_attributes(prepared_launch& plan, request& requested) noexcept {
  for (int i = 0; i < requested.attributes_given && plan.refusal.ok(); ++i)
    plan.refusal = apply_attribute(plan, requested, *requested.attributes[i]);
  return plan.refusal.ok();
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
