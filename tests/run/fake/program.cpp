// A program on the fake driver. Each argument is a step.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#include "run/fake/cuda_and_cupti.hpp"
#include "runtime/fake/entries.hpp"

namespace {

// fill: data[blockIdx.x * blockDim.x + threadIdx.x] = 0, if that is below the count.
// scatter: data[data[0]] = 0.
// total: data[0] += 1.
constexpr const char* ptx = R"(.version 8.4
.target sm_90
.address_size 64
.visible .entry _Z4fillPfi(.param .u64 data, .param .u32 count) {
  .reg .pred %p<2>; .reg .b32 %r<6>; .reg .b64 %rd<4>;
  ld.param.u64 %rd1, [data]; ld.param.u32 %r1, [count];
  mov.u32 %r2, %ctaid.x; mov.u32 %r3, %ntid.x; mov.u32 %r4, %tid.x; mad.lo.s32 %r5, %r2, %r3, %r4;
  setp.ge.s32 %p1, %r5, %r1; @%p1 bra DONE;
  mul.wide.s32 %rd2, %r5, 4; add.s64 %rd3, %rd1, %rd2; st.global.u32 [%rd3], 0;
DONE: ret;
}
.visible .entry _Z7scatterPj(.param .u64 data) {
  .reg .b32 %r<2>; .reg .b64 %rd<4>;
  ld.param.u64 %rd1, [data]; ld.global.u32 %r1, [%rd1];
  mul.wide.u32 %rd2, %r1, 4; add.s64 %rd3, %rd1, %rd2; st.global.u32 [%rd3], 0; ret;
}
.visible .entry _Z5totalPj(.param .u64 data) {
  .reg .b32 %r<2>; .reg .b64 %rd<2>;
  ld.param.u64 %rd1, [data]; ld.global.u32 %r1, [%rd1]; add.u32 %r1, %r1, 1; st.global.u32 [%rd1], %r1; ret;
})";

fake::kernel scatter(nullptr, "_Z7scatterPj", {16});
fake::kernel total(nullptr, "_Z5totalPj", {16});
fake::kernel fill(nullptr, "_Z4fillPfi", {16, 0, 0, 256});
fake::kernel stuck(nullptr, "<stuck> \xE9", {16});  // no image is loaded for it

void load_kernels() {
  fill.parameter_bytes = {8, 4};
  auto* library = reinterpret_cast<CUlibrary>(&fill.parameter_bytes);
  const auto succeed = [] { return CUDA_SUCCESS; };
  // The program's copy need not outlive the call.
  const std::string image = ptx;
  const cuLibraryLoadData_params load{&library, image.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0};
  fake::call("cuLibraryLoadData", &load, succeed);
  for (fake::kernel* const kernel : {&fill, &scatter, &total}) {
    auto* handle = reinterpret_cast<CUkernel>(kernel);
    const cuLibraryGetKernel_params get{&handle, library, kernel->symbol};
    fake::call("cuLibraryGetKernel", &get, succeed);
  }
}

// Another thread calls `function`, whose work waits for a launch that needs a copy. The call starts just
// before the copy's load, or is under way by then.
void race_with_load(const std::string& function, bool is_under_way) {
  static std::atomic<bool> is_loading{false};
  std::atomic<bool> has_entered{false};
  fake::before_copy_loads = [] {
    is_loading = true;
    usleep(200000);
  };
  const auto wait_for_load = [](int milliseconds) {
    while (!is_loading && milliseconds-- > 0) usleep(1000);
  };
  CUdeviceptr data = fake::memory_of(fake::large);
  CUdeviceptr other_data = fake::memory_of(fake::small);
  void* arguments[] = {&other_data};
  const cuLaunchKernel_params given{
      reinterpret_cast<CUfunction>(&total), 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr};
  std::thread other([&] {
    fake::current_context() = &fake::primary_context(fake::small);
    if (!is_under_way) wait_for_load(60000);
    fake::call(function.c_str(), function == "cuLaunchKernel" ? &given : nullptr, [&] {
      has_entered = true;
      wait_for_load(500);
      fake::has_endless_work = true;
      return CUDA_SUCCESS;
    });
  });
  while (is_under_way && !has_entered) usleep(1000);
  fake::launch_on(nullptr, scatter, 1, 1, 0, {&data});
  other.join();
  fake::has_endless_work = false;
}

// The fake's memory has 1024 floats.
#define FILL(blocks, threads, shared_bytes) \
  fake::launch_on(nullptr, fill, blocks, threads, shared_bytes, {&data, &count})

void take(const std::string& step) {
  CUdeviceptr data = fake::memory_of(fake::large);
  int count = 1024;
  if (step == "right") FILL(200, 256, 0);
  if (step == "small") FILL(4, 256, 0);
  for (int i = 0; step == "overrun" && i < 50; ++i) {
    count = 1025 + i % 5;
    FILL(5, 256, 0);  // site: overrun
  }
  for (unsigned blocks = 1; step == "many" && blocks <= 100; ++blocks) FILL(blocks, 32, 0);
  if (step == "short") FILL(3, 256, 0);  // site: short
  if (step == "tail") {
    data += 768 * sizeof(float);
    count = 256;
    FILL(1, 256, 0);
  }
  if (step == "copy" || step == "copy_head") {
    const cuMemcpyDtoH_v2_params copy{&count, data, (step == "copy" ? 1024 : 768) * sizeof(float)};
    fake::call("cuMemcpyDtoH_v2", &copy, [] { return CUDA_SUCCESS; });
  }
  if (step == "clear") {
    const cuMemsetD32Async_params clear{data, 0, 1024, nullptr};
    fake::call("cuMemsetD32Async", &clear, [] { return CUDA_SUCCESS; });
  }
  if (step == "free") {
    const cuMemFree_v2_params freed{data};
    fake::call("cuMemFree_v2", &freed, [] { return CUDA_SUCCESS; });
  }
  if (step == "race") fake::launch_on(nullptr, total, 1, 64, 0, {&data});
  if (step == "scatter_many") fake::launch_on(nullptr, scatter, 1, 64, 0, {&data});
  if (step == "scatter") fake::launch_on(nullptr, scatter, 1, 1, 0, {&data});
  for (int i = 0; step == "scatter_past" && i < 2; ++i) {
    fake::launch_on(nullptr, scatter, 1, 1, 0, {&data});  // site: scatter_past
    fake::stop_accesses(fake::last_launch(), 0, 1024, 5);
  }
  if (step == "scatter_while_busy") {
    fake::has_endless_work = true;
    fake::launch_on(nullptr, scatter, 1, 1, 0, {&data});
    fake::has_endless_work = false;
  }
  if (step.rfind("late:", 0) == 0) race_with_load(step.substr(5), false);
  if (step.rfind("slow:", 0) == 0) race_with_load(step.substr(5), true);
  if (step == "old_driver") fake::error_of_next_copy = CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  if (step == "wait_for_gpu") fake::call("cuCtxSynchronize", nullptr, [] { return CUDA_SUCCESS; });
  if (step == "over_bound") FILL(1, 512, 0);
  if (step == "opt_in") FILL(1, 256, 60000);
  if (step == "junk") {
    data = 0xdead0000;
    FILL(1, 256, 0);
  }
  if (step == "stuck") {
    stuck.never_ends = true;
    fake::launch_on(nullptr, stuck, 7, 32, 0, {&data});
  }
  if (step == "fault") fake::fault(CUDA_ERROR_ILLEGAL_ADDRESS);
  if (step == "synchronize")
    fake::call("cuCtxSynchronize", nullptr, [] { return CUDA_ERROR_ILLEGAL_ADDRESS; });
  if (step == "close") {
    for (int file = 3; file < 100; ++file) close(file);
  }
  if (step == "abort") std::abort();
  if (step == "freeze") static_cast<void>(std::raise(SIGSTOP));
  if (step == "fail") std::exit(3);
  if (step == "sleep") usleep(300000);
  if (step == "endless_fill") {
    fill.never_ends = true;
    FILL(4, 256, 0);
  }
  if (step == "say") std::puts("said");
  if (step == "wait" && std::fflush(stdout) == 0) pause();
}

}  // namespace

int main(int argc, char** argv) {
  fake::start();
  load_kernels();
  for (int i = 1; i < argc; ++i) take(argv[i]);
}
