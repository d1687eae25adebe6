#include "run/inject/python/types.hpp"

#include <preflight/binary/symbol.hpp>
#include <preflight/support/format.hpp>

namespace preflight::detail::run {
namespace {

enum class number_kind { unknown, byte, boolean, signed_integer, unsigned_integer, real, brain_float };

// Of a scalar, or of each part of a vector or a complex number.
struct number_type {
  number_kind kind = number_kind::unknown;
  long long bytes = 0;
  bool is_vector = false;

  bool is_integer() const { return kind != number_kind::unknown && kind < number_kind::real; }
  bool is_real() const { return kind >= number_kind::real; }
  bool is_like(const number_type& other) const {
    return bytes == other.bytes && (kind == other.kind || (is_integer() && other.is_integer()));
  }
};

// By NumPy's name, C's, CUDA's or PTX's.
number_type scalar_named(const std::string& name) {
  using kind = number_kind;
  static constexpr std::pair<number_type, const char*> names[] = {
      {{kind::byte, 1}, ",void,char,signed char,unsigned char,uchar,byte,int8,uint8,"},
      {{kind::boolean, 1}, ",bool,"},
      {{kind::signed_integer, 2}, ",short,short int,int16,s16,"},
      {{kind::signed_integer, 4}, ",int,signed,signed int,int32,s32,"},
      {{kind::signed_integer, 8}, ",long,long int,long long,long long int,longlong,int64,ptrdiff,ssize,s64,"},
      {{kind::unsigned_integer, 2}, ",unsigned short,unsigned short int,ushort,uint16,"},
      {{kind::unsigned_integer, 4}, ",unsigned,unsigned int,uint,uint32,"},
      {{kind::unsigned_integer, 8},
       ",unsigned long,unsigned long int,unsigned long long,unsigned long long "
       "int,ulong,ulonglong,uint64,size,"},
      {{kind::real, 2}, ",half,__half,Half,float16,complex32,f16,"},
      {{kind::brain_float, 2}, ",__nv_bfloat16,nv_bfloat16,BFloat16,bfloat16,bf16,"},
      {{kind::real, 4}, ",float,float32,complex64,complex<float>,cuComplex,cuFloatComplex,f32,"},
      {{kind::real, 8}, ",double,float64,complex128,complex<double>,cuDoubleComplex,f64,"},
  };
  for (const auto& [type, list] : names) {
    if (contains(list, joined(",", name, ","))) return type;
  }
  return {};
}

number_type declared_as(std::string name) {
  for (const char* const scope : {"cuda::", "std::", "c10::", "at::", "thrust::", "pycuda::"}) {
    if (starts_with(name, scope)) name.erase(0, std::string_view(scope).size());
  }
  if (ends_with(name, "_t")) name.resize(name.size() - 2);
  number_type type = scalar_named(name);
  if (type.kind != number_kind::unknown || name.empty() || !contains("1234", name.substr(name.size() - 1)))
    return type;
  type = scalar_named(name.substr(0, name.size() - 1));
  type.is_vector = true;
  return type;
}

// "float32", of "f32"
std::string dtype_of(const std::string& ptx_type) {
  return ptx_type == "bf16" ? "bfloat16" : (ptx_type[0] == 'f' ? "float" : "int") + ptx_type.substr(1);
}

// Several types are a struct's, and with bit operations any type may hide in an integer.
std::string mismatch_by_use(const number_type& given, const value_uses& uses) {
  if (uses.types.size() != 1 || uses.has_bit_operations) return {};
  const number_type used = scalar_named(*uses.types.begin());
  if (used.is_like(given)) return {};
  // Compilers narrow and widen integer arithmetic, so only the step between elements shows their width.
  if (used.is_integer() && given.is_integer()) {
    const bool has_other_step = uses.index_scale == used.bytes && used.bytes >= 4 && given.bytes >= 4;
    if (!has_other_step) return {};
  }
  return "uses its elements as " + dtype_of(*uses.types.begin());
}

bool fits(const python_value& integer, const parameter_facts& taken) {
  const int width = 8 * static_cast<int>(taken.compiled.bytes);
  const bool is_signed = declared_as(taken.declared.type).kind == number_kind::signed_integer;
  return integer.bits < 0 ? -integer.bits <= width : integer.bits + int{is_signed} <= width;
}

}  // namespace

std::string array_mismatch(const python_value& array, const parameter_facts& taken, allowed_cast cast) {
  const number_type given = scalar_named(array.array.dtype);
  if (given.kind == number_kind::unknown || given.kind == number_kind::byte ||
      array.kind == python_kind::untyped_array ||
      (array.kind == python_kind::uploaded_array && !taken.uses.is_loaded))
    return {};
  const bool is_compiled_for_type = !array.declared_type.empty();
  if (!is_compiled_for_type && !taken.declared.is_pointer) return mismatch_by_use(given, taken.uses);
  const std::string& name = is_compiled_for_type ? array.declared_type : taken.declared.type;
  const number_type declared = declared_as(name);
  if (declared.kind == number_kind::byte || declared.is_like(given)) return {};
  if (declared.kind == number_kind::unknown)
    return is_compiled_for_type || taken.declared.is_class ? "" : mismatch_by_use(given, taken.uses);
  const value_uses& uses = taken.uses;
  const bool is_allowed = cast == allowed_cast::no_narrower
                              ? declared.bytes >= given.bytes
                              : cast == allowed_cast::same_width && declared.bytes == given.bytes;
  if (is_allowed && uses.types.empty() && !uses.has_bit_operations && !uses.gets_new_values) return {};
  // Kernels move any type as vectors, and floats as unsigned integers or shorts.
  const bool may_carry_bits =
      declared.is_vector ||
      (given.is_real() && declared.is_integer() && declared.kind != number_kind::boolean &&
       (declared.kind == number_kind::unsigned_integer || declared.bytes == 2));
  if (may_carry_bits && mismatch_by_use(given, taken.uses).empty()) return {};
  return is_compiled_for_type ? "was compiled for " + name : joined("takes ", name, "*");
}

std::string scalar_mismatch(const python_value& scalar, const parameter_facts& taken, bool may_truncate) {
  const std::size_t bytes = taken.compiled.bytes;
  const number_type given = scalar.kind == python_kind::number
                                ? scalar_named(scalar.array.dtype)
                                : number_type{number_kind::unsigned_integer, 8};
  const bool is_pointer = taken.declared.is_pointer ||
                          (taken.compiled.kind == value_kind::pointer && taken.declared.type.empty());
  number_type wanted =
      is_pointer ? number_type{number_kind::unsigned_integer, 8} : declared_as(taken.declared.type);
  std::string name = is_pointer && taken.declared.type.empty()
                         ? "a pointer"
                         : taken.declared.type + (taken.declared.is_pointer ? "*" : "");
  if (wanted.kind == number_kind::unknown && (taken.is_declared_real || taken.uses.types.size() == 1)) {
    const std::string used = taken.is_declared_real ? joined("f", 8 * bytes) : *taken.uses.types.begin();
    wanted = scalar_named(used);
    if (wanted.bytes == static_cast<long long>(bytes)) name = dtype_of(used);
  }
  if (wanted.bytes != static_cast<long long>(bytes)) wanted = {};

  const bool is_zero = scalar.kind == python_kind::number && scalar.bits == 0;
  const bool keeps_value =
      is_zero || (scalar.kind == python_kind::number && given.is_integer() && fits(scalar, taken));
  if (scalar.bytes < bytes || (scalar.bytes > bytes && !(may_truncate && keeps_value))) {
    return joined("takes ", name.empty() ? "another width" : name, ": ", scalar.bytes, " B are given for ",
                  bytes, " B",
                  may_truncate && given.is_integer() && !wanted.is_real() && scalar.bytes > bytes &&
                          scalar.kind == python_kind::number
                      ? ", and the value does not fit"
                      : "");
  }
  // A float of 2 bytes is often passed as its bits.
  const bool is_other_kind =
      bytes > 2 && ((given.is_real() && wanted.is_integer()) || (given.is_integer() && wanted.is_real()));
  return is_other_kind && !is_zero ? "takes " + name : "";
}

}  // namespace preflight::detail::run
