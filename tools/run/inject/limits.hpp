// Holds a launch against the rules of configure. CUDA is the judge: a broken rule is put into words only once
// CUDA has refused the launch.
#pragma once

#include <preflight/launch/failure.hpp>

#include "run/inject/arguments.hpp"

namespace preflight::detail::run {

class limit_check {
 public:
  explicit limit_check(const seen_launch& launch) : launch_(launch), bound_(launch.kernel.bound) {
    const launch_shape& given = launch.call.shape;
    in_bytes_.sizing = shared_sizing::by_caller;
    in_bytes_.add_array<char>(1);
    asked_.automatic_block = false;
    asked_.grid = to_extent(given.grid);
    asked_.block = to_extent(given.block);
    asked_.shared_counts[0] = given.shared_bytes;
    asked_.has_cluster = launch.call.has_cluster;
    asked_.cluster = to_extent(given.cluster);
    asked_.cooperative = given.cooperative;
    broken_ = settle_block(case_, shape_, nullptr);
    if (!broken_) broken_ = settle_features(case_, shape_);
    // A node's cluster size may be set after it is added.
    if (broken_.broken == rule::cluster_missing && launch.call.is_node) broken_ = {};
    if (!broken_) broken_ = check_grid(asked_.grid, bound_.device);
    if (broken_) return;
    if (grid_counts_clusters())
      asked_.grid = {asked_.grid.x * shape_.cluster.x, asked_.grid.y * shape_.cluster.y,
                     asked_.grid.z * shape_.cluster.z};
    shape_.grid = to_dim3(asked_.grid);
    shape_.overlap_previous = given.overlap_previous;
  }

  bool passes() const { return !broken_; }

  // As it runs: with the block and the cluster that the kernel requires, and a grid that counts blocks.
  const launch_shape& shape() const { return shape_; }

  void report_refusal(CUresult result) {
    text why;
    errc code = errc::cuda;
    const bool is_limit_error =
        result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES ||
        result == CUDA_ERROR_INVALID_CLUSTER_SIZE || result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE ||
        result == CUDA_ERROR_NOT_SUPPORTED || result == CUDA_ERROR_OUT_OF_MEMORY ||
        to_runtime(result) == cudaErrorInvalidConfiguration;
    const bool may_be_limit = is_limit_error && launch_.call.has_sizes;
    if (may_be_limit && !broken_ && launch_.kernel.is_loaded) {
      if (code = add_missing_opt_in(why); !why.empty())
        return static_cast<void>(launch_.report(finding_kind::missing_opt_in, code, why.c_str()));
      settle_residency();
    }
    if (may_be_limit && broken_) {
      code = code_of(broken_.broken);
      explain(why, broken_, case_, shape_);
    } else if (may_be_limit && !launch_.arguments.missing().empty()) {
      code = errc::argument;
      why.add("%s.", launch_.arguments.missing().c_str());
    } else {
      const status failure = launch_failure(result, prepared_launch(), bound_);
      constexpr std::string_view unnamed = "a launch: ";
      code = failure.code();
      why.add("%s", failure.message() + (starts_with(failure.message(), unnamed) ? unnamed.size() : 0));
    }
    launch_.report(finding_kind::refusal, code, why.c_str());
  }

 private:
  bool grid_counts_clusters() {
    if (bound_.kernel.cluster[0] == 0 || bound_.kernel.needs_cluster || shape_.cluster.x == 0) return false;
    watched_kernel& kernel = launch_.kernel;
    const std::lock_guard<std::mutex> lock(kernel.mutex);
    if (!kernel.grid_counts_clusters) {
      launch_shape probe = shape_;
      probe.shared_bytes = 0;
      residency resident;
      ask_cluster_residency(the_driver(), bound_, probe, nullptr, resident);
      kernel.grid_counts_clusters = resident.grid_counts_clusters;
    }
    return *kernel.grid_counts_clusters;
  }

  // preflight's own launches opt in by themselves, so the library has no words for this.
  errc add_missing_opt_in(text& why) const {
    const auto attribute = [&](CUfunction_attribute name) {
      int value = INT_MAX;
      the_driver().function_attribute(&value, name, bound_.function);
      return value;
    };
    const int allowed = attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    if (static_cast<int>(shape_.shared_bytes) > allowed) {
      why.add(
          "%u B of extern shared memory is over the %d B that the kernel may have until it opts in to more. "
          "Before the launch, call cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, "
          "%u); in "
          "CuPy, set max_dynamic_shared_size_bytes. It can have up to %d B on ",
          shape_.shared_bytes, allowed, shape_.shared_bytes,
          bound_.device.shared_per_block - bound_.kernel.static_shared);
      add_device(why, bound_.device);
      why.add(".");
      return errc::shared_memory;
    }
    if (shape_.cluster_blocks() > portable_cluster_size &&
        attribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) == 0) {
      why.add(
          "a cluster of %d blocks is over the %d that the kernel may have until it opts in to more. Use a "
          "smaller one, or call cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, "
          "1), which some "
          "GPUs honour.",
          shape_.cluster_blocks(), portable_cluster_size);
    }
    return errc::cluster;
  }

  // No opt-in is missing, so ask_residency changes nothing.
  void settle_residency() {
    residency resident;
    if (!needs_residency(asked_, shape_) ||
        ask_residency(the_driver(), bound_, shape_, nullptr, resident) == CUDA_SUCCESS)
      broken_ = settle_grid(case_, resident, shape_);
  }

  const seen_launch& launch_;
  const binding& bound_;
  description in_bytes_;
  request asked_;
  launch_case case_{in_bytes_, asked_, bound_.kernel, bound_.device};
  launch_shape shape_;
  violation broken_;
};

}  // namespace preflight::detail::run
