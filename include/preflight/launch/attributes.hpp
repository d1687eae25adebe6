// Takes each pf::attribute into a request. One that preflight has a rule for then meets that rule.
#pragma once

#include <preflight/check/occupancy.hpp>
#include <preflight/launch/refusal.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Keeps an attribute to hand to the driver as it is.
PREFLIGHT_LOCAL inline status store_attribute(prepared_launch& plan, request& asked,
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
    std::memcpy(&asked.carveout, &given.val, sizeof(asked.carveout));
    if (asked.carveout < no_carveout || asked.carveout > 100) {
      text why;
      why.add("the carveout attribute is %d, but it takes a percentage from 0 to 100.", asked.carveout);
      return refuse(plan, errc::shared_memory, why.c_str());
    }
    store.carved_occupancy = compute_occupancy;
  }
  return {};
}

PREFLIGHT_LOCAL inline status take_attribute(prepared_launch& plan, request& asked,
                                             const attribute_option& option) noexcept {
  const cudaLaunchAttribute& given = option.value;
  if (given.id == cudaLaunchAttributeCooperative) {
    asked.cooperative = asked.cooperative || given.val.cooperative != 0;
  } else if (given.id == cudaLaunchAttributeProgrammaticStreamSerialization) {
    asked.overlap_previous = asked.overlap_previous || given.val.programmaticStreamSerializationAllowed != 0;
  } else if (given.id == cudaLaunchAttributeClusterDimension) {
    const extent cluster{given.val.clusterDim.x, given.val.clusterDim.y, given.val.clusterDim.z};
    if (asked.has_cluster &&
        (cluster.x != asked.cluster.x || cluster.y != asked.cluster.y || cluster.z != asked.cluster.z)) {
      return refuse(plan, errc::cluster, "an attribute gives a second, different cluster size. Give one.");
    }
    asked.has_cluster = true;
    asked.cluster = cluster;
  } else if (given.id != cudaLaunchAttributeIgnore) {
    return store_attribute(plan, asked, option);
  }
  return {};
}

// False when the plan is left with a refusal.
PREFLIGHT_LOCAL inline bool take_attributes(prepared_launch& plan, request& asked) noexcept {
  for (int i = 0; i < asked.attributes_given && plan.refusal.ok(); ++i)
    plan.refusal = take_attribute(plan, asked, *asked.attributes[i]);
  return plan.refusal.ok();
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
