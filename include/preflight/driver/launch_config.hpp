// Builds the CUlaunchConfig of a launch.
#pragma once

#include <preflight/check/launch_shape.hpp>
#include <preflight/driver/attribute_store.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

class launch_config {
 public:
  // `extra` holds the pass-through attributes, and may be null.
  PREFLIGHT_INLINE launch_config(const launch_shape& shape, cudaStream_t stream,
                                 const attribute_store* extra) noexcept
      : value_{shape.grid.x,  shape.grid.y,       shape.grid.z, shape.block.x, shape.block.y,
               shape.block.z, shape.shared_bytes, stream,       attributes_,   0} {
    if (PREFLIGHT_UNLIKELY(shape.cluster.x != 0 || shape.cooperative || shape.overlap_previous || extra))
      add_attributes(shape, extra);
  }
  launch_config(const launch_config&) = delete;
  launch_config& operator=(const launch_config&) = delete;

  PREFLIGHT_INLINE const CUlaunchConfig* get() const noexcept { return &value_; }

  // cuLaunchKernelEx writes a device-updatable node's handle into our copy of the attribute. Pass it back.
  PREFLIGHT_COLD void return_node_handle(const attribute_store& extra) const noexcept {
    for (unsigned i = 0; extra.node_handle && i < value_.numAttrs; ++i) {
      if (attributes_[i].id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE)
        *extra.node_handle = attributes_[i].value.deviceUpdatableKernelNode.devNode;
    }
  }

 private:
  PREFLIGHT_COLD void add_attributes(const launch_shape& shape, const attribute_store* extra) noexcept {
    if (shape.driver_counts_clusters) {
      value_.gridDimX /= shape.cluster.x;
      value_.gridDimY /= shape.cluster.y;
      value_.gridDimZ /= shape.cluster.z;
    }
    if (shape.cluster.x != 0) {
      add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim = {shape.cluster.x, shape.cluster.y,
                                                               shape.cluster.z};
    }
    if (shape.cooperative) add(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative = 1;
    if (shape.overlap_previous) {
      add(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION).programmaticStreamSerializationAllowed = 1;
    }
    for (int i = 0; extra && i < extra->count; ++i) attributes_[value_.numAttrs++] = extra->items[i];
  }

  PREFLIGHT_COLD CUlaunchAttributeValue& add(CUlaunchAttributeID id) noexcept {
    CUlaunchAttribute& added = attributes_[value_.numAttrs++];
    added = {};
    added.id = id;
    return added.value;
  }

  CUlaunchConfig value_;
  mutable CUlaunchAttribute attributes_[max_attributes + 3];  // the driver may write to them
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
