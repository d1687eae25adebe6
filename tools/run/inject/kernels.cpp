#include "run/inject/kernels.hpp"

#include <preflight/library/signature.hpp>

#include <dlfcn.h>

#include "common/files.hpp"
#include "common/patterns.hpp"
#include "run/inject/call_stacks.hpp"
#include "run/inject/images.hpp"
#include "run/inject/recorder.hpp"
#include "run/libraries.hpp"

namespace preflight::detail::run {
namespace {

struct handle_driver : driver_table {
  PREFLIGHT_DRIVER_FUNCTION(function_of, "cuKernelGetFunction", CUfunction*, CUkernel);
  PREFLIGHT_DRIVER_FUNCTION(module_of, "cuFuncGetModule", CUmodule*, CUfunction);
  PREFLIGHT_DRIVER_FUNCTION_SINCE(12030, kernel_name, "cuKernelGetName", const char**, CUkernel);
  PREFLIGHT_DRIVER_FUNCTION_SINCE(12030, function_name, "cuFuncGetName", const char**, CUfunction);
  PREFLIGHT_DRIVER_FUNCTION_SINCE(12040, kernel_count, "cuLibraryGetKernelCount", unsigned*, CUlibrary);
  PREFLIGHT_DRIVER_FUNCTION_SINCE(12040, parameter_info, "cuFuncGetParamInfo", CUfunction, size_t, size_t*,
                                  size_t*);
};

const handle_driver& handle_calls() {
  static const handle_driver table;
  return table;
}

bool is_selected(const std::string& symbol) {
  return tools::matches_any(only_patterns(), kernel_source_name(symbol)) ||
         tools::matches_any(only_patterns(), symbol);
}

struct known_type {
  parameter value;
  parameter pointer;
};

template <class... Types>
std::map<std::string, known_type> known_types() {
  return {{demangled(typeid(Types).name()), {parameter_of<Types>(), parameter_of<Types*>()}}...};
}

// Nothing for a class or an enumeration, or a type that a template's symbol leaves unresolved.
std::optional<parameter> parameter_named(std::string type) {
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

// A parameter's type comes from the kernel's symbol, or else its PTX. `ptx_kinds` is empty without PTX.
parameter_list list_parameters(const std::string& symbol, const std::vector<parameter_layout>& places,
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

// Whether the file is linked with PyTorch.
bool is_pytorch_extension(const std::string& path) {
  void* const file = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  const bool has_c10 = file && dlsym(file, "_ZN3c1022memoryProfilingEnabledEv");
  if (file) dlclose(file);
  return has_c10;
}

// Who built the kernel decides whether it may pass unused pointers, and how to get its PTX.
void classify_origin(watched_kernel& kernel, const std::string& caller) {
  std::string& why = kernel.code.why_not;
  const bool lacks_ptx = contains(why, "Add -gencode");
  const auto names = [&](const char* library) { return lacks_ptx && contains(kernel.symbol, library); };
  // A library that is linked statically shows only in its kernels' symbols.
  const bool is_nvidias =
      is_nvidia_library(caller) || names("cublas") || names("cudnn") || names("cusparse") || names("nccl");
  const bool is_pytorchs = starts_with(file_name_of(caller), "libtorch_cuda");
  // What CuPy compiles while it runs goes through its binding of the driver.
  const bool is_built_into_cupy = is_cupy(caller) && !starts_with(file_name_of(caller), "driver.");
  kernel.is_from_library = is_nvidias || is_pytorchs || is_built_into_cupy || is_xla(caller);
  if (!lacks_ptx) return;
  const int sm = kernel.bound.device.sm;
  const std::string torch_setting = joined("TORCH_CUDA_ARCH_LIST=", sm / 10, ".", sm % 10, "+PTX");
  if (is_nvidias) {
    why = "it is NVIDIA's, and its library has no PTX for this GPU.";
  } else if (is_pytorchs) {
    why = joined("it has no PTX, unless PyTorch is built with ", torch_setting, ".");
  } else if (kernel.is_from_library) {
    why = "it is its framework's, which keeps no PTX.";
  } else if (!starts_with(file_name_of(caller), "libtorch") && is_pytorch_extension(caller)) {
    why = joined("its extension was built with no PTX. Build it again with ", torch_setting,
                 ", or with NVCC_APPEND_FLAGS=-lineinfo, which also gives its lines.");
  }
}

// An extension's source is wherever it was when it was built.
void read_declarations(watched_kernel& kernel, bool is_called_from_python, std::string_view source) {
  constexpr std::size_t max_source_bytes = 4 << 20;
  const std::string& path = kernel.code.source_file;
  std::string file;
  if (is_called_from_python && source.empty() && !ends_with(path, ".py") && tools::is_regular_file(path) &&
      append_file(path, file, max_source_bytes) == 0)
    source = file;
  kernel.declared = declared_parameters(kernel.symbol, source, kernel.list.parameters.size());
}

void read_code(watched_kernel& kernel, const void* handle, const python_kernel& from_python) {
  binding& bound = kernel.bound;
  std::shared_ptr<loaded_image> image = image_of(handle);
  if (CUmodule module = nullptr;
      !image && handle_calls().module_of(&module, bound.function) == CUDA_SUCCESS) {
    add_alias(handle, module);
    image = image_of(module);
  }
  std::vector<std::string_view> images = image ? parts_of(*image) : std::vector<std::string_view>{};
  if (!from_python.ptx.empty()) images.push_back(from_python.ptx);
  kernel.code = find_kernel(images, kernel.symbol, bound, from_python);
  std::copy_n(kernel.code.required_block, 3, bound.kernel.required_block);
  const char* const caller = file_that_called_cuda().path;
  classify_origin(kernel, caller ? caller : "");

  std::vector<parameter_layout> places;
  for (parameter_layout place{}; handle_calls().parameter_info(bound.function, places.size(), &place.offset,
                                                               &place.bytes) == CUDA_SUCCESS;)
    places.push_back(place);
  kernel.list = list_parameters(kernel.symbol, places, kernel.code.parameter_kinds);
  kernel.described.parameters = kernel.list.parameters.data();
  kernel.described.parameter_count = static_cast<int>(places.size());
}

bool is_user_kernel(const watched_kernel& kernel, std::string_view call_text) {
  const std::string name = kernel_source_name(kernel.symbol);
  if (kernel.is_from_library || is_from_template_library(name)) return false;
  if (call_text.empty()) return !is_generated_by_framework(name);
  const python_call call(call_text);
  return call.paired == pairing::unordered ? !is_generated_by_framework(name) : !call.is_frameworks_own;
}

// A kernel that is loaded again and again keeps one row on each device.
void add_row(watched_kernel& kernel, bool is_users) {
  const binding& bound = kernel.bound;
  const kernel_facts& facts = bound.kernel;
  const std::string key =
      joined(bound.device.ordinal, " ", kernel_key(kernel.symbol, bound.device, facts, kernel.code.why_not));
  kernel.row = the_recorder().row_for(the_recorder().records().kernels, key, [&] {
    kernel_row row;
    row.symbol = the_recorder().intern(kernel.symbol);
    row.why_not_checked = the_recorder().intern(kernel.code.why_not);
    row.facts = facts;
    row.is_user_kernel = is_users;
    row.device = bound.device;
    row.argument_count = kernel.described.parameter_count;
    row.uses_extern_shared = kernel.code.uses_extern_shared;
    const std::vector<long long>& variables = kernel.code.static_variables;
    const bool has_list =
        kernel.code.analysed && variables.size() <= max_static_variables && facts.static_shared > 0;
    row.static_variables[0] = facts.static_shared;
    if (has_list) std::copy(variables.begin(), variables.end(), row.static_variables);
    return row;
  });
}

}  // namespace

std::shared_ptr<watched_kernel> load_kernel(const void* handle, const char* symbol, counter context_id,
                                            std::string_view call, std::string_view from_python) {
  static std::atomic<counter> serials{0};
  const handle_driver& handles = handle_calls();
  const auto made = std::make_shared<watched_kernel>();
  watched_kernel& kernel = *made;
  binding& bound = kernel.bound;
  kernel.serial = ++serials;
  bound.context_id = context_id;
  query_device(the_driver(), bound.device);

  // Launches take either kind of handle, and each call refuses the other kind.
  auto* const as_kernel = static_cast<CUkernel>(const_cast<void*>(handle));
  if (handle && handles.loaded == CUDA_SUCCESS) {
    if (handles.kernel_name(&symbol, as_kernel) == CUDA_SUCCESS) {
      if (handles.function_of(&bound.function, as_kernel) != CUDA_SUCCESS) bound.function = nullptr;
    } else if (handles.function_name(&symbol, reinterpret_cast<CUfunction>(as_kernel)) == CUDA_SUCCESS) {
      bound.function = reinterpret_cast<CUfunction>(as_kernel);
    }
  }
  kernel.symbol = symbol ? symbol : "an unknown kernel";
  kernel.is_left_out = !is_selected(kernel.symbol);
  if (kernel.is_left_out) return made;
  std::snprintf(bound.name, sizeof(bound.name), "%s", shortened(kernel_source_name(kernel.symbol)).c_str());
  kernel.is_loaded =
      bound.function && query_kernel(the_driver(), bound.function, bound.kernel) == CUDA_SUCCESS;
  kernel.code.why_not = "CUDA could not load it.";
  const python_kernel known(from_python);
  if (kernel.is_loaded) read_code(kernel, handle, known);
  read_declarations(kernel, !call.empty(), known.source);
  add_row(kernel, is_user_kernel(kernel, call));
  return made;
}

void add_library_kernels(CUlibrary library, const CUkernel* kernels, unsigned capacity) {
  unsigned count = 0;
  if (handle_calls().loaded == CUDA_SUCCESS) handle_calls().kernel_count(&count, library);
  for (unsigned i = 0; i < std::min(count, capacity); ++i) add_alias(kernels[i], library);
}

const std::vector<std::string>& only_patterns() {
  static const auto* const patterns = [] {
    auto* const all = new std::vector<std::string>;
    const char* const given = std::getenv(patterns_variable);
    for (std::string_view rest = given ? given : ""; !rest.empty();) all->emplace_back(take_line(rest));
    return all;
  }();
  return *patterns;
}

}  // namespace preflight::detail::run
