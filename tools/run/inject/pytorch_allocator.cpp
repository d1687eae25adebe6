#include "run/inject/pytorch_allocator.hpp"

#include <preflight/binary/elf.hpp>
#include <preflight/binary/mapped_file.hpp>

#include <atomic>
#include <functional>

#include "run/inject/pools.hpp"

namespace preflight::detail::run {
namespace {

// The start of PyTorch's TraceEntry.
struct trace_entry {
  int action;
  int device;
  unsigned long long address;
  const void* context[2];
  const void* stream;
  unsigned long long bytes;  // as asked for
};

enum trace_action { allocated = 0, freed = 1, segment_allocated = 3, segment_mapped = 5 };

// Nothing promises that layout. It is trusted once an entry has described a pool that we saw CUDA allocate.
std::atomic<bool> is_layout_confirmed{false};

// This runs under the allocator's lock.
void on_trace_entry(const trace_entry& entry) {
  const address_range range{entry.address, entry.address + entry.bytes};
  if (!is_layout_confirmed.load(std::memory_order_relaxed)) {
    constexpr unsigned long long segment_unit = 2 << 20;
    const address_range pool = find_in_pools(range.begin).pool;
    const bool is_part =
        entry.bytes != 0 && entry.bytes % segment_unit == 0 && entry.bytes <= pool.end - range.begin;
    if (pool.begin == range.begin && pool.end != 0 &&
        (entry.action == segment_allocated ? range.end == pool.end
                                           : entry.action == segment_mapped && is_part))
      is_layout_confirmed = true;
  } else if (entry.action == allocated) {
    add_block(range);
  } else if (entry.action == freed) {
    remove_block(range.begin);
  } else if (entry.action == segment_allocated) {
    add_pool(range);  // a MemPool's own allocator may have made it
  }
}

}  // namespace

bool pytorch_caches_memory() {
  const char* const setting = std::getenv("PYTORCH_NO_CUDA_MEMORY_CACHING");
  return !setting || std::string_view(setting) != "1";
}

// The function is not exported, and its place in the table of virtual functions changes between releases. So
// it is found in the symbol table, by a name that includes its parameter's type.
void follow_pytorch_allocator(const loaded_file& library) {
  static std::atomic<bool> has_tried{false};
  if (has_tried.exchange(true)) return;
  const mapped_file mapped(library.path);
  std::uintptr_t attach = 0;
  std::uintptr_t allocator = 0;
  for (const elf_symbol& each : elf_file(mapped.bytes()).symbols) {
    if (!each.is_defined || !starts_with(each.name, "_ZN3c104cuda20CUDACachingAllocator6Native")) continue;
    if (contains(each.name, "22NativeCachingAllocator27attachAllocatorTraceTrackerESt8functionIFvRKN") &&
        ends_with(each.name, "10TraceEntryEEE"))
      attach = library.base + each.value;
    if (ends_with(each.name, "Native9allocatorE") || ends_with(each.name, "NativeL9allocatorE"))
      allocator = library.base + each.value;
  }
  using attach_function = void(std::uintptr_t self, std::function<void(const trace_entry&)> tracker);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (attach != 0 && allocator != 0) reinterpret_cast<attach_function*>(attach)(allocator, on_trace_entry);
}

}  // namespace preflight::detail::run
