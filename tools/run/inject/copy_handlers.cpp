// Decodes the parameters of CUDA's copies and memsets into the ranges that they read and write.
#include <cupti.h>
#include <preflight/binary/symbol.hpp>

#include "run/inject/handlers.hpp"
#include "run/inject/short_grids.hpp"
#include "run/libraries.hpp"

namespace preflight::detail::run {
namespace {

address_range range_at(CUdeviceptr begin, std::size_t bytes) { return {begin, begin + bytes}; }

// Every copy of one dimension between two addresses starts with these three parameters.
void on_copy(const api_call& call) {
  const auto& p = call.parameters<cuMemcpy_params>();
  if (call.is_entering()) follow_copy(range_at(p.src, p.ByteCount), range_at(p.dst, p.ByteCount));
}

void on_peer_copy(const api_call& call) {
  const auto& p = call.parameters<cuMemcpyPeer_params>();
  if (call.is_entering()) follow_copy(range_at(p.srcDevice, p.ByteCount), range_at(p.dstDevice, p.ByteCount));
}

// What it leaves between its rows is not read, so only its destination counts.
void on_2d_copy(const api_call& call) {
  const CUDA_MEMCPY2D* const p = call.parameters<cuMemcpy2D_v2_params>().pCopy;
  if (call.is_entering() && p &&
      (p->dstMemoryType == CU_MEMORYTYPE_DEVICE || p->dstMemoryType == CU_MEMORYTYPE_UNIFIED))
    follow_copy({}, range_at(p->dstDevice + p->dstY * p->dstPitch + p->dstXInBytes, p->Height * p->dstPitch));
}

template <class Parameters, std::size_t ElementBytes>
void on_memset(const api_call& call) {
  const auto& p = call.parameters<Parameters>();
  if (call.is_entering()) follow_copy({}, range_at(p.dstDevice, p.N * ElementBytes));
}

void on_other_copy(const api_call& call) {
  if (call.is_entering()) forget_unwritten_parts();
}

}  // namespace

call_handler copy_handler_for(std::string name) {
  if (!starts_with(name, "cuMemcpy") && !starts_with(name, "cuMemset")) return nullptr;
  // Before their second versions, these functions had addresses of 32 bits.
  const bool is_current = contains(name, "_v2") ||
                          starts_with_any(name, {"cuMemcpyAsync", "cuMemcpyPeer", "cuMemcpy_"}) ||
                          name == "cuMemcpy" || (starts_with(name, "cuMemset") && contains(name, "Async"));
  // These differ only in parameters at the end.
  for (const char* const part : {"Async", "Unaligned", "_ptds", "_v2"}) erase_all(name, part);
  static constexpr std::pair<std::string_view, call_handler> handlers[] = {
      {"cuMemcpy", on_copy},
      {"cuMemcpyHtoD", on_copy},
      {"cuMemcpyDtoH", on_copy},
      {"cuMemcpyDtoD", on_copy},
      {"cuMemcpyPeer", on_peer_copy},
      {"cuMemcpy2D", on_2d_copy},
      {"cuMemsetD8", on_memset<cuMemsetD8_v2_params, 1>},
      {"cuMemsetD16", on_memset<cuMemsetD16_v2_params, 2>},
      {"cuMemsetD32", on_memset<cuMemsetD32_v2_params, 4>},
  };
  for (const auto& [function, handler] : handlers) {
    if (function == name && is_current) return handler;
  }
  return on_other_copy;
}

}  // namespace preflight::detail::run
