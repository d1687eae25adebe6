// The arguments of either product's call: arrays with or without a length, and then its options.
#pragma once

#include <preflight/matvec/device.hpp>
#include <preflight/preflight.cuh>
#include <type_traits>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// An array argument: a pf::buffer, a thrust::device_ptr, or anything that converts to a pointer.
template <int Position, class T>
struct operand {
  operand(T* pointer = nullptr) : data(pointer), for_launch(pointer) {}

  template <class Given,
            std::enable_if_t<
                std::is_class_v<std::remove_reference_t<Given>> && std::is_convertible_v<Given, T*>, int> = 0>
  operand(Given&& given)  // NOLINT(bugprone-forwarding-reference-overload)
      : operand(static_cast<T*>(static_cast<Given&&>(given))) {}

  template <class Given, std::enable_if_t<std::is_convertible_v<typename Given::raw_pointer, T*> &&
                                              !std::is_convertible_v<Given, T*>,
                                          int> = 0>
  operand(const Given& given) : operand(given.get()) {}

  template <class Element, std::enable_if_t<std::is_convertible_v<buffer<Element>, buffer<T>>, int> = 0>
  operand(const buffer<Element>& given) : data(given.data()), for_launch(given) {}

  T* data;
  argument<Position, T*> for_launch;
};

struct product_call {
  call_checker checker;
  cudaStream_t stream = nullptr;
  bool overlaps = false;

  void take(no_option /*none*/) {}
  void take(call_site site) { checker.site = site; }
  void take(overlap_option option) { overlaps = option.enable; }
  template <class Stream, std::enable_if_t<is_stream<Stream>, int> = 0>
  void take(const Stream& given) {
    stream = handle_of(given);
  }

  void require_runs_on(const gpu_facts& gpu) const {
    require_device(checker, gpu);
    if (!overlaps || gpu.has_overlap()) return;
    checker.refuse(
        errc::unsupported,
        "overlap_previous needs code compiled for compute_90 or later, but on this sm_%d the product runs "
        "from compute_%d. Build for sm_90 or later, or pass false.",
        gpu.sm, gpu.compiled);
  }
};

template <bool PerThread, missing_stream Missing, class... Options>
product_call read_options(call_checker checker, const Options&... options) {
  constexpr int streams = (0 + ... + int{is_stream<Options>});
  constexpr int sites = occurrences<call_site, Options...>;
  constexpr int overlaps = occurrences<overlap_option, Options...>;
  constexpr bool are_known =
      streams + sites + overlaps + occurrences<no_option, Options...> == sizeof...(Options);
  static_assert(
      are_known && streams <= 1 && sites <= 1 && overlaps <= 1,
      "preflight: after its arrays a product takes only a stream, overlap_previous and a call_site, "
      "each at most once.");
  static_assert(
      Missing != missing_stream::is_refused || streams > 0 || !are_known,
      "preflight: PREFLIGHT_REQUIRE_STREAM is defined, so a product needs a stream. Pass one last.");
  product_call call{checker};
  if constexpr (are_known) (call.take(options), ...);
  if constexpr (Missing == missing_stream::is_pytorch_current && streams == 0) call.stream = pytorch_stream();
  // The null stream is resolved by the default-stream mode of the caller's file.
  if (call.stream == nullptr) call.stream = PerThread ? cudaStreamPerThread : cudaStreamLegacy;
  return call;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
