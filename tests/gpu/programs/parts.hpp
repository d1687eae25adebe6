// Declares the parts of one program, each of which is built with different settings.
#pragma once

#include <preflight/preflight.cuh>

// All files share one kernel and one descriptor, so that the linker merges their template instances.
#ifdef __CUDACC__
template <class T>
__global__ void add_one(T* count) {
  ++*count;
}
inline constexpr preflight::kernel<add_one<int>> add_one_kernel{};
#endif

using count_kernel = preflight::kernel_ref<void(int*)>;

// per_thread_stream.cu
void launch_on_default_per_thread(int* count);
void launch_on_null_per_thread(int* count);

// no_exceptions.cu
preflight::status try_without_exceptions(int threads, int* count);

// host_only.cpp
void launch_from_host_file(void (*kernel)(int*), int* count);

// other_gpu.cu and old_ptx.cu
preflight::status configure_for_other_gpu();
preflight::status configure_old_ptx(bool overlap);

// plugin.cu, built as two shared libraries
struct plugin {
  void (*launch)(int threads, int* count);
  count_kernel kernel;
};
extern "C" __attribute__((visibility("default"))) void open_plugin_1(plugin& opened);
extern "C" __attribute__((visibility("default"))) void open_plugin_2(plugin& opened);
