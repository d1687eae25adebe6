// What a kernel's parameters are, with no descriptor to say: from its symbol, else its PTX, else each value.
#pragma once

#include <preflight/describe/parameters.hpp>
#include <preflight/library/signature.hpp>

#include <vector_types.h>

#include <cmath>
#include <map>
#include <optional>

namespace preflight::detail::run {

inline constexpr parameter untyped_pointer = parameter_of<void*>();

struct known_type {
  parameter value;
  parameter pointer;
};

template <class... Types>
std::map<std::string, known_type> known_types() {
  return {{demangled(typeid(Types).name()), {parameter_of<Types>(), parameter_of<Types*>()}}...};
}

// Nothing for a class or an enumeration, or a type that a template's symbol leaves unresolved.
inline std::optional<parameter> parameter_named(std::string type) {
  static const auto* const types =
      new auto(known_types<bool, char, signed char, unsigned char, short, unsigned short, int, unsigned, long,
                           unsigned long, long long, unsigned long long, float, double, uchar4, int2, uint2,
                           int4, uint4, float2, float3, float4, double2>());
  for (const char* const qualifier : {" const", " volatile", " restrict"}) erase_all(type, qualifier);
  const bool is_pointer = ends_with(type, "*");
  if (is_pointer) type.pop_back();
  if (const auto known = types->find(type); known != types->end())
    return is_pointer ? known->second.pointer : known->second.value;
  if (!is_pointer) return {};
  if (starts_with(type, "CU") && ends_with(type, "_st")) return parameter_of<cudaStream_t>();
  const bool is_data = type == "void" || ends_with(type, "*") || contains(type, "<") ||
                       contains(type, "half") || contains(type, "Half") || contains(type, "loat16");
  // Any other class may be only declared, and its pointer some library's handle.
  return is_data ? untyped_pointer : parameter{value_kind::pointer, sizeof(void*), pointee_kind::opaque};
}

struct parameter_list {
  std::vector<parameter> parameters;
  std::vector<std::size_t> offsets;
  std::vector<int> guessed;  // those whose kind only a value can suggest
};

// `ptx_kinds` is empty without PTX.
inline parameter_list list_parameters(const std::string& symbol, const std::vector<parameter_place>& places,
                                      const std::vector<value_kind>& ptx_kinds) {
  const std::vector<std::string> types = split_list(parameter_list_of(demangled_signature(symbol)));
  const bool has_types = types.size() == places.size();
  parameter_list list;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const auto bytes = static_cast<unsigned>(places[i].bytes);
    const bool is_scalar = bytes <= 8 && (bytes & (bytes - 1)) == 0;
    std::optional<parameter> found = has_types ? parameter_named(types[i]) : std::nullopt;
    if (!found || found->bytes != bytes) {
      const bool has_ptx = ptx_kinds.size() == places.size();
      const value_kind kind = has_ptx                   ? ptx_kinds[i]
                              : is_scalar && !has_types ? value_kind::signed_integer
                                                        : value_kind::other;
      found = kind == value_kind::pointer && bytes == sizeof(void*)
                  ? untyped_pointer
                  : parameter{is_scalar && kind != value_kind::pointer ? kind : value_kind::other, bytes};
      if (found->kind == value_kind::signed_integer && (bytes == 8 || (bytes == 4 && !has_ptx)))
        list.guessed.push_back(static_cast<int>(i));
    }
    list.parameters.push_back(*found);
    list.offsets.push_back(places[i].offset);
  }
  return list;
}

// Linux puts heaps and mappings, CUDA's too, at the top of the address space, far above any count or index.
// The bits of an everyday float lie as far from an everyday integer's; that guess only changes how it is
// printed.
inline parameter guess_from(const void* value, unsigned bytes) {
  unsigned long long bits = 0;
  float single = 0;
  double twice = 0;
  std::memcpy(&bits, value, bytes);
  std::memcpy(bytes == 4 ? static_cast<void*>(&single) : &twice, value, bytes);
  if (bits >= 1ULL << 46 && bits < 1ULL << 48) return untyped_pointer;
  const double size = std::fabs(bytes == 4 ? single : twice);
  return {size > 1e-8 && size < 1e8 ? value_kind::real : value_kind::signed_integer, bytes};
}

}  // namespace preflight::detail::run
