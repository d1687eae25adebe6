// The GPU, as one measurement or one tuning has it to itself.
#pragma once

#include <preflight/driver/context.hpp>
#include <preflight/driver/query.hpp>
#include <preflight/support/words.hpp>
#include <preflight/tune/measure/device_memory.hpp>
#include <preflight/tune/measure/helper_ptx.hpp>

#include <map>
#include <mutex>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

// Made once for each context, and kept: a library's handle may still have the stream after a callable set it.
struct helpers {
  CUstream stream = nullptr;
  CUfunction stamp = nullptr;
  CUfunction read = nullptr;
  CUfunction compare = nullptr;
  CUfunction weigh = nullptr;
  CUfunction disturb = nullptr;
};

class PREFLIGHT_LOCAL gpu {
 public:
  // Enters the context of the user's stream, and waits for the work that makes the user's data.
  explicit gpu(cudaStream_t users) : context_(users) {
    require(context_.enter());
    if (calls.loaded != CUDA_SUCCESS) throw error(table_failure(calls, "measuring"));
    wait_outside_capture(users);
    require(query_device(context_.calls, device));
    int cache = 0;
    require(context_.calls.device_attribute(&cache, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, device.ordinal));
    cache_bytes = cache;
    own = helpers_of(context_.id());
    answers_ = device_memory(answer_bytes);
    if (answers() == 0) require(CUDA_ERROR_OUT_OF_MEMORY);
  }

  const measuring_driver& calls = the_measuring_driver();
  device_facts device;
  std::size_t cache_bytes = 0;
  helpers own;

  void wait() const { require(calls.wait(own.stream)); }

  std::size_t free_bytes() const {
    std::size_t free = 0;
    std::size_t total = 0;
    require(calls.free_memory(&free, &total));
    return free;
  }

  void copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) const {
    require(calls.copy(to, from, bytes, own.stream));
  }

  template <class T>
  T download(CUdeviceptr from, std::size_t bytes = sizeof(T)) const {
    T value{};
    require(calls.download(&value, from, bytes, own.stream));
    wait();
    return value;
  }

  // Room for what a helper kernel reports.
  CUdeviceptr answers() const { return answers_.start(); }
  void fill_answers(unsigned char byte) const {
    require(calls.fill(answers(), byte, answer_bytes, own.stream));
  }

  template <class... Values>
  void launch(CUfunction helper, std::size_t blocks, unsigned threads, Values... values) const {
    const CUlaunchConfig config{
        static_cast<unsigned>(blocks), 1, 1, threads, 1, 1, 0, own.stream, nullptr, 0};
    void* addresses[] = {&values...};
    require(context_.calls.launch(&config, helper, addresses, nullptr));
  }

  // Reads the whole packs of 16 bytes in a range, and does nothing with them.
  void read(CUdeviceptr start, std::size_t bytes, bool is_last_use = false) const {
    constexpr std::size_t block_packs = std::size_t{helper_threads} * packs_per_reader;
    const CUdeviceptr first = round_up<CUdeviceptr>(start, 16);
    const std::size_t packs = (bytes - std::min<std::size_t>(bytes, first - start)) / 16;
    launch(own.read, packs / block_packs + (packs % block_packs != 0 || packs == 0), helper_threads, first,
           packs, CUdeviceptr{0}, unsigned{is_last_use});
  }

 private:
  static constexpr std::size_t answer_bytes = 32;

  static std::recursive_mutex& one_at_a_time() {
    static std::recursive_mutex only;
    return only;
  }

  void wait_outside_capture(cudaStream_t users) const {
    const auto refuse_if = [](bool is_capturing) {
      if (is_capturing)
        fail(errc::unsupported,
             "a stream is being captured into a graph, and nothing can be timed in a capture. Do this before "
             "cudaStreamBeginCapture.");
    };
    const CUstream streams[] = {users, CU_STREAM_PER_THREAD, CU_STREAM_LEGACY};
    for (const CUstream stream : streams) {
      // The legacy stream answers with this error while any blocking stream is captured, and harms none.
      CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
      refuse_if(context_.calls.is_capturing(stream, &capture) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
                capture != CU_STREAM_CAPTURE_STATUS_NONE);
    }
    for (const CUstream stream : streams) {
      const CUresult result = calls.wait(stream);
      refuse_if(result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
      require(result);
    }
    // cuMemFree was seen to wait for the other streams. cuCtxSynchronize would break another thread's
    // capture.
    const device_memory freed_at_once(1);
  }

  helpers helpers_of(unsigned long long context_id) const {
    static CUlibrary library = nullptr;
    static auto* const known = new std::map<unsigned long long, helpers>;
    if (const auto found = known->find(context_id); found != known->end()) return found->second;
    if (!library) require(calls.load(&library, helper_ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
    const auto function = [&](const char* name) {
      CUkernel kernel = nullptr;
      CUfunction found = nullptr;
      require(calls.find_kernel(&kernel, library, name));
      require(calls.kernel_function(&found, kernel));
      return found;
    };
    helpers made{nullptr,           function("stamp"),  function("read"), function("compare"),
                 function("weigh"), function("disturb")};
    require(calls.create_stream(&made.stream, CU_STREAM_NON_BLOCKING));
    return (*known)[context_id] = made;
  }

  std::lock_guard<std::recursive_mutex> lock_{one_at_a_time()};
  stream_context context_;
  last_error_guard last_error_;
  capture_mode_scope own_captures_only_{CU_STREAM_CAPTURE_MODE_THREAD_LOCAL};
  device_memory answers_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
