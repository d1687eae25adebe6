#include "run/inject/tensor_maps.hpp"

#include <cupti.h>

#include "run/inject/handlers.hpp"

namespace preflight::detail::run {
namespace {

struct tensor_layout {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;  // from its first element to the end of its last
  long long box_bytes = 0;
  std::string shape;  // "1000 x 64", the outermost length first
};

class encoded_maps {
 public:
  void add(const void* map, tensor_layout layout) {
    constexpr std::size_t max_recent = 1 << 15;
    const std::lock_guard<std::mutex> lock(mutex_);
    if (recent_.size() == max_recent) older_ = std::exchange(recent_, {});
    recent_[key_of(map)] = std::move(layout);
  }

  std::optional<tensor_layout> find(const void* map) {
    const std::lock_guard<std::mutex> lock(mutex_);
    for (const auto* each : {&recent_, &older_}) {
      if (const auto known = each->find(key_of(map)); known != each->end()) return known->second;
    }
    return {};
  }

 private:
  using key = std::array<std::uint64_t, sizeof(CUtensorMap) / 8>;

  // CUTLASS and Triton clear this bit after they have encoded a small tensor.
  static key key_of(const void* map) {
    key words;
    std::memcpy(words.data(), map, sizeof(words));
    words[1] &= ~(1ULL << 21);
    return words;
  }

  std::mutex mutex_;
  std::map<key, tensor_layout> recent_;
  std::map<key, tensor_layout> older_;
};

encoded_maps& maps = *new encoded_maps;

// By CUtensorMapDataType. It is 0 for the packed types, which come later.
long long element_bytes(CUtensorMapDataType type) {
  constexpr int bytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
  return static_cast<std::size_t>(type) < std::size(bytes) ? bytes[type] : 0;
}

long long box_elements(const cuTensorMapEncodeTiled_params& p) {
  long long count = p.boxDim[0];
  for (unsigned i = 1; i < p.tensorRank; ++i)
    count *= (p.boxDim[i] + p.elementStrides[i] - 1) / p.elementStrides[i];
  return count;
}

long long box_elements(const cuTensorMapEncodeIm2col_params& p) {
  return 1LL * p.channelsPerPixel * p.pixelsPerColumn;
}

template <class Parameters>
void on_encoding(const api_call& call) {
  const auto& p = call.parameters<Parameters>();
  const long long element = element_bytes(p.tensorDataType);
  if (call.is_entering() || call.result() != CUDA_SUCCESS || element == 0 ||
      p.interleave != CU_TENSOR_MAP_INTERLEAVE_NONE)
    return;
  wide bytes = wide{p.globalDim[0]} * element;
  std::string shape = joined(p.globalDim[0]);
  for (unsigned i = 1; i < p.tensorRank; ++i) {
    bytes += wide{p.globalDim[i] - 1} * p.globalStrides[i - 1];
    shape = joined(p.globalDim[i], " x ", shape);
  }
  maps.add(p.tensorMap, {reinterpret_cast<std::uint64_t>(p.globalAddress),
                         static_cast<std::uint64_t>(std::min<wide>(bytes, LLONG_MAX)),
                         box_elements(p) * element, joined(shape, " elements of ", element, " B")});
}

void on_new_address(const api_call& call) {
  static thread_local std::optional<tensor_layout> before;
  const auto& p = call.parameters<cuTensorMapReplaceAddress_params>();
  if (call.is_entering()) before = p.tensorMap ? maps.find(p.tensorMap) : std::nullopt;
  if (call.is_entering() || call.result() != CUDA_SUCCESS || !before) return;
  before->address = reinterpret_cast<std::uint64_t>(p.globalAddress);
  maps.add(p.tensorMap, *before);
}

// Nothing if only the pool around it is known.
std::optional<address_range> buffer_around(std::uint64_t address, const analysis::framework_facts& facts) {
  const analysis::pooled_address pooled = facts.find_in_pools(address);
  if (pooled.pool.end == 0) return allocation_around(the_driver(), address);
  return pooled.block.end != 0 ? std::optional(pooled.block) : std::nullopt;
}

}  // namespace

std::string check_tensor_maps(const intercepted_launch& launch, analysis::framework_facts& facts) {
  const description& described = launch.arguments.described();
  std::string why;
  for (int i = 0; launch.kernel.code.has_tensor_copies && i < described.parameter_count; ++i) {
    const unsigned bytes = described.parameters[i].bytes;
    if (bytes >= sizeof(CUtensorMap)) launch.kernel.arguments_read |= 1ULL << i % 64;
    bool is_known = true;
    long long smallest_box = LLONG_MAX;
    for (std::size_t at = 0; at + sizeof(CUtensorMap) <= bytes; at += 64) {
      const std::optional<tensor_layout> map =
          maps.find(static_cast<const char*>(launch.arguments.addresses()[i]) + at);
      // A map of null is a placeholder, as for an operand that is left out.
      if (!map || map->address == 0) continue;
      const std::optional<address_range> buffer = buffer_around(map->address, facts);
      const bool is_alone = bytes == sizeof(CUtensorMap);
      is_known = is_known && buffer && (buffer->end != 0 || is_alone);
      smallest_box = std::min(smallest_box, map->box_bytes);
      if (!buffer || !why.empty() ||
          (buffer->end != 0 ? map->bytes <= buffer->end - map->address : !is_alone))
        continue;
      why =
          joined(facts.argument_name(i), is_alone ? " is" : joined(" has at byte ", at), " a tensor map of ",
                 map->shape,
                 buffer->end == 0
                     ? ", and its memory is freed or junk."
                     : joined(", which needs ", map->bytes, " B. Its buffer has ", buffer->end - map->address,
                              " B. Check the lengths and the strides that it was encoded with."));
    }
    if (is_known && smallest_box != LLONG_MAX) facts.box_bytes[i] = smallest_box;
  }
  return why;
}

call_handler tensor_map_handler_for(std::string_view name) {
  return name == "cuTensorMapEncodeTiled"      ? on_encoding<cuTensorMapEncodeTiled_params>
         : name == "cuTensorMapEncodeIm2col"   ? on_encoding<cuTensorMapEncodeIm2col_params>
         : name == "cuTensorMapReplaceAddress" ? on_new_address
                                               : nullptr;
}

}  // namespace preflight::detail::run
