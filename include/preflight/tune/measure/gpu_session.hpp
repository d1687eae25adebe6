// The context, stream and helper kernels of one measurement or tuning. Only one session runs at a time.
#pragma once

#include <preflight/driver/context.hpp>
#include <preflight/driver/query.hpp>
#include <preflight/support/format.hpp>
#include <preflight/tune/measure/device_memory.hpp>
#include <preflight/tune/measure/helper_ptx.hpp>

#include <map>
#include <mutex>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

// One for each context. It is never destroyed, since a callable may have left the stream in a library handle.
struct helper_set {
  CUstream stream = nullptr;
  CUfunction timestamp = nullptr;
  CUfunction read = nullptr;
  CUfunction compare = nullptr;
  CUfunction sum_exponents = nullptr;
  CUfunction perturb = nullptr;
};

class PREFLIGHT_LOCAL gpu_session {
 public:
  // Enters the context of the user's stream, and waits for the work that produces the user's data.
  explicit gpu_session(cudaStream_t user_stream) : context_(user_stream) {
    require(context_.enter());
    if (driver.loaded != CUDA_SUCCESS) throw error(table_failure(driver, "measuring"));
    synchronize_unless_capturing(user_stream);
    require(query_device(context_.calls, device));
    int cache = 0;
    require(context_.calls.device_attribute(&cache, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, device.ordinal));
    cache_bytes = cache;
    helpers = helpers_of(context_.id());
    scratch_ = device_memory(scratch_bytes);
    if (scratch() == 0) require(CUDA_ERROR_OUT_OF_MEMORY);
  }

  const measuring_driver& driver = the_measuring_driver();
  device_facts device;
  std::size_t cache_bytes = 0;
  helper_set helpers;

  void wait() const { require(driver.wait(helpers.stream)); }

  std::size_t free_bytes() const {
    std::size_t free = 0;
    std::size_t total = 0;
    require(driver.free_memory(&free, &total));
    return free;
  }

  void copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) const {
    require(driver.copy(to, from, bytes, helpers.stream));
  }

  template <class T>
  T download(CUdeviceptr from, std::size_t bytes = sizeof(T)) const {
    T value{};
    require(driver.download(&value, from, bytes, helpers.stream));
    wait();
    return value;
  }

  // A small device buffer that helper kernels write their results to.
  CUdeviceptr scratch() const { return scratch_.start(); }
  void fill_scratch(unsigned char byte) const {
    require(driver.fill(scratch(), byte, scratch_bytes, helpers.stream));
  }

  template <class... Values>
  void launch(CUfunction helper, std::size_t blocks, unsigned threads, Values... values) const {
    const CUlaunchConfig config{
        static_cast<unsigned>(blocks), 1, 1, threads, 1, 1, 0, helpers.stream, nullptr, 0};
    void* addresses[] = {&values...};
    require(context_.calls.launch(&config, helper, addresses, nullptr));
  }

  // Loads the aligned 16-byte packs of a range, and discards them.
  void read(CUdeviceptr start, std::size_t bytes, bool is_last_use = false) const {
    constexpr std::size_t block_packs = std::size_t{helper_threads} * packs_per_reader;
    const CUdeviceptr first = round_up<CUdeviceptr>(start, 16);
    const std::size_t packs = (bytes - std::min<std::size_t>(bytes, first - start)) / 16;
    launch(helpers.read, packs / block_packs + (packs % block_packs != 0 || packs == 0), helper_threads,
           first, packs, CUdeviceptr{0}, unsigned{is_last_use});
  }

 private:
  static constexpr std::size_t scratch_bytes = 32;

  static std::recursive_mutex& session_mutex() {
    static std::recursive_mutex only;
    return only;
  }

  void synchronize_unless_capturing(cudaStream_t user_stream) const {
    const auto refuse_if = [](bool is_capturing) {
      if (is_capturing)
        fail(errc::unsupported,
             "a stream is being captured into a graph, and nothing can be timed in a capture. Do this before "
             "cudaStreamBeginCapture.");
    };
    const CUstream streams[] = {user_stream, CU_STREAM_PER_THREAD, CU_STREAM_LEGACY};
    for (const CUstream stream : streams) {
      // The legacy stream returns this error while any blocking stream is captured, which breaks nothing.
      CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
      refuse_if(context_.calls.is_capturing(stream, &capture) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
                capture != CU_STREAM_CAPTURE_STATUS_NONE);
    }
    for (const CUstream stream : streams) {
      const CUresult result = driver.wait(stream);
      refuse_if(result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
      require(result);
    }
    // cuMemFree was seen to wait for all streams. cuCtxSynchronize would break another thread's capture.
    const device_memory freed_at_once(1);
  }

  helper_set helpers_of(unsigned long long context_id) const {
    static CUlibrary library = nullptr;
    static auto* const known = new std::map<unsigned long long, helper_set>;
    if (const auto found = known->find(context_id); found != known->end()) return found->second;
    if (!library) require(driver.load(&library, helper_ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
    const auto function = [&](const char* name) {
      CUkernel kernel = nullptr;
      CUfunction found = nullptr;
      require(driver.find_kernel(&kernel, library, name));
      require(driver.kernel_function(&found, kernel));
      return found;
    };
    helper_set made{nullptr,
                    function("timestamp"),
                    function("read"),
                    function("compare"),
                    function("sum_exponents"),
                    function("perturb")};
    require(driver.create_stream(&made.stream, CU_STREAM_NON_BLOCKING));
    return (*known)[context_id] = made;
  }

  std::lock_guard<std::recursive_mutex> lock_{session_mutex()};
  stream_context context_;
  last_error_guard last_error_;
  capture_mode_scope thread_local_capture_{CU_STREAM_CAPTURE_MODE_THREAD_LOCAL};
  device_memory scratch_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
