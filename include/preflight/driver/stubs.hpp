// Looks up the kernel_state of a function pointer that is known only at run time.
#pragma once

#include <preflight/driver/cache.hpp>
#include <preflight/support/demangle.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// The first fields of glibc's dl_phdr_info. <link.h> is avoided: its ELF macros clash with LLVM's names.
struct loaded_object {
  const void* address;
  const char* name;
  const void* headers;
  unsigned short header_count;
  unsigned long long loads;
  unsigned long long unloads;
};
int for_each_loaded_object(int (*visit)(loaded_object*, std::size_t, void*),
                           void* data) __asm__("dl_iterate_phdr");

// Linker symbols that bound the code of this program or shared library.
PREFLIGHT_LOCAL __attribute__((weak)) extern const char own_code_begin[] __asm__("__ehdr_start");
PREFLIGHT_LOCAL __attribute__((weak)) extern const char own_code_end[] __asm__("_etext");

// After a dlclose, a new kernel may reuse the address of an old stub. So another library's stub is keyed by
// its address and the number of unloads so far. Reading that number takes the loader's lock, which our own
// stubs skip: they cannot be unloaded before this code.
PREFLIGHT_LOCAL inline unsigned long long generation_of(const void* stub) noexcept {
  const auto address = reinterpret_cast<std::size_t>(stub);
  const auto begin = reinterpret_cast<std::size_t>(own_code_begin);
  if (begin != 0 && address >= begin && address < reinterpret_cast<std::size_t>(own_code_end)) return 0;
  unsigned long long unloads = 0;
  for_each_loaded_object(
      [](loaded_object* object, std::size_t /*size*/, void* out) {
        *static_cast<unsigned long long*>(out) = object->unloads;
        return 1;
      },
      &unloads);
  return unloads;
}

PREFLIGHT_LOCAL inline void add_name_by_key(const kernel_state& self, text& out) noexcept {
  const last_error_guard guard;
  const char* symbol = nullptr;
  if (cudaFuncGetName(&symbol, self.key) == cudaSuccess) return add_kernel_name(out, symbol);
  out.add("the function %p", self.key);
}

// Returns the one state of a function, which all references to it share, or null for a null pointer.
PREFLIGHT_LOCAL inline kernel_state* state_of_stub(const void* stub) noexcept {
  struct entry {
    kernel_state state;
    unsigned long long generation;
    entry* next;
  };
  if (!stub) return nullptr;
  constexpr unsigned bucket_count = 251;
  static entry* buckets[bucket_count] = {};
  entry*& bucket = buckets[reinterpret_cast<std::size_t>(stub) % bucket_count];
  const unsigned long long generation = generation_of(stub);
  for (entry* known = load_head(bucket); known; known = known->next) {
    if (known->state.key == stub && known->generation == generation) return &known->state;
  }
  auto* const added = static_cast<entry*>(std::malloc(sizeof(entry)));
  if (!added) return nullptr;
  *added = {{find_by_stub, add_name_by_key, stub, false, true}, generation, nullptr};
  push_front(bucket, added);
  return &added->state;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
