// A plan without its types. The runtime works on this, so it is compiled once for all of a file's kernels.
#pragma once

#include <preflight/check/settle.hpp>
#include <preflight/check/status.hpp>
#include <preflight/driver/cache.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// The attributes that preflight has no rule for. They are large and rare, so a plan only points to them.
struct attribute_store : counted {
  int count;
  CUlaunchAttribute items[max_options];
};

static_assert(sizeof(CUlaunchAttribute) == sizeof(cudaLaunchAttribute));

struct prepared_launch {
  prepared_launch() = default;
  // No move: it would leave a plan that looks ready and has lost its library.
  prepared_launch(const prepared_launch&) = default;
  prepared_launch& operator=(const prepared_launch&) = default;

  const binding* bound = nullptr;  // null when refused
  cudaStream_t stream = nullptr;
  launch_shape shape;
  int line = 0;
  const char* file = "";
  kernel_state* kernel = nullptr;
  const description* described = nullptr;
  double min_occupancy = 0;
  status refusal;
  counted_ref<counted> library;
  counted_ref<attribute_store> attributes;
};

// Starts a message: "sum at solver.cu:41: ".
PREFLIGHT_COLD inline void add_site(text& out, const prepared_launch& plan) noexcept {
  if (plan.bound && std::strlen(plan.bound->name) + 1 < sizeof(plan.bound->name)) {
    out.add("%s", plan.bound->name);
  } else if (plan.kernel) {
    plan.kernel->add_name(*plan.kernel, out);
  } else {
    out.add("a launch");
  }
  out.add(" at %s:%d: ", base_name(plan.file), plan.line);
}

PREFLIGHT_COLD inline status refuse(const prepared_launch& plan, errc code, const char* why,
                                    cudaError_t cuda_error = cudaSuccess) noexcept {
  text out;
  add_site(out, plan);
  out.add("%s", why);
  return {code, out.c_str(), cuda_error};
}

// Why a plan with no binding cannot launch.
PREFLIGHT_COLD inline status refusal_of(const prepared_launch& plan) noexcept {
  if (!plan.refusal.ok()) return plan.refusal;
  // Never destroyed, so that the message outlives every copy.
  static const status* const empty = new status(
      errc::descriptor, "this plan is default-constructed. Assign it the result of configure first.");
  return *empty;
}

// The driver's form of a launch.
class launch_config {
 public:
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
  CUlaunchAttribute attributes_[max_options + 3];
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
