// Finds the user's memory that a call's arguments point to.
#pragma once

#include <preflight/launch/use_plan.hpp>
#include <preflight/tune/measure/arguments.hpp>
#include <preflight/tune/measure/gpu_session.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

// A range that is copied as a whole, so that buffers which overlap still overlap in the copy.
struct region {
  CUdeviceptr start = 0;
  std::size_t bytes = 0;
  bool is_writable = false;
  int pointers = 0;  // how many arguments' pointers point into it
};

// A pointer found in an argument, and the range that may be accessed through it.
struct argument_pointer {
  std::size_t argument = 0;  // from 0
  std::size_t byte = 0;      // within the argument
  CUdeviceptr address = 0;
  address_range range{};
  std::size_t region = 0;
  bool is_in_buffer = false;  // it is in a struct or an integer, and points into another argument's buffer
};

struct user_memory {
  std::vector<region> regions;
  std::vector<argument_pointer> pointers;
  std::vector<address_range> sparse_parts;  // mapped pieces of reserved ranges with holes
  std::string remark;                       // Where the pointer's range starts within its region.
  std::size_t offset_of(const argument_pointer& pointer) const {
    return pointer.range.begin - regions[pointer.region].start;
  }

  std::size_t bytes() const {
    std::size_t sum = 0;
    for (const region& each : regions) sum += each.bytes;
    return sum;
  }
};

// Returns 0 for an address that CUDA does not know.
PREFLIGHT_LOCAL inline unsigned memory_type_at(CUdeviceptr address) {
  unsigned type = 0;
  CUpointer_attribute name = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  void* value = &type;
  the_driver().pointer_attributes(1, &name, &value, address);
  return type;
}

// The parts of a reserved range that are mapped, and that this GPU may use.
PREFLIGHT_LOCAL inline std::vector<address_range> mapped_parts(const address_range& reserved) {
  constexpr CUdeviceptr granularity = 2 << 20;  // of cuMemMap, on every GPU so far
  std::vector<address_range> parts;
  for (CUdeviceptr at = reserved.begin; at < reserved.end;) {
    CUdeviceptr usable = 0;
    CUdeviceptr start = 0;
    std::size_t bytes = 0;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                   CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, CU_POINTER_ATTRIBUTE_MAPPING_SIZE};
    void* values[] = {&usable, &start, &bytes};
    the_driver().pointer_attributes(3, names, values, at);
    const CUdeviceptr next = std::min<CUdeviceptr>(
        start + bytes > at ? start + bytes : round_up(at + 1, granularity), reserved.end);
    if (usable != 0 && (parts.empty() || parts.back().end != at)) parts.push_back({at, at});
    if (usable != 0) parts.back().end = next;
    at = next;
  }
  return parts;
}

// The mapped parts of the allocation that `word` points into. Empty if it is not a pointer.
PREFLIGHT_LOCAL inline std::vector<address_range> allocation_parts(CUdeviceptr word) {
  if (word >> 32 == 0 || word >> 57 != 0) return {};
  // One past the end of an allocation is a valid pointer.
  const allocated_range whole = allocation_around(the_driver(), memory_type_at(word) != 0 ? word : word - 1);
  if (whole.end == 0) return {};
  return whole.may_have_holes ? mapped_parts(whole) : std::vector<address_range>{whole};
}

// Copying a bad buffer would fault, and lose the context.
PREFLIGHT_LOCAL inline void require_valid_buffer(const erased_argument& given, std::size_t position) {
  const auto start = reinterpret_cast<CUdeviceptr>(given.memory.start);
  if (memory_type_at(start) == 0)
    fail(errc::pointer, joined("argument ", position,
                               " is no memory of CUDA's: it is null, freed, or ordinary host "
                               "memory. Pass a buffer from cudaMalloc."));
  if (const long long left = bytes_left_at(given.memory.start); given.memory.bytes > left)
    fail(errc::pointer,
         joined("argument ", position, " is longer than its allocation: it has ", given.memory.bytes,
                " B, and only ", left, " B are left there. Give its length in elements."));
  const address_range wanted{start, start + given.memory.bytes};
  if (allocation_around(the_driver(), start).may_have_holes) {
    const std::vector<address_range> parts = mapped_parts(wanted);
    if (parts.size() != 1 || parts[0].begin != wanted.begin || parts[0].end != wanted.end)
      fail(errc::pointer, joined("argument ", position,
                                 " spans reserved addresses that are not mapped, or to which this GPU has no "
                                 "access. Give only the length that is mapped."));
  }
  if (start % given.format.bytes != 0)
    fail(errc::pointer, joined("argument ", position, " is misaligned: its elements need a multiple of ",
                               given.format.bytes, " B. Check its offset and casts."));
}

// Visits each 8-byte window, since a packed struct may hold a pointer at any offset. `visit(byte, word)`
// returns true for a pointer, which is then skipped whole.
template <class Visit>
void for_each_word(const void* value, std::size_t bytes, const Visit& visit) {
  for (std::size_t byte = 0; byte + sizeof(CUdeviceptr) <= bytes;) {
    CUdeviceptr word = 0;
    std::memcpy(&word, static_cast<const char*>(value) + byte, sizeof(word));
    byte += visit(byte, word) ? sizeof(word) : 1;
  }
}

// A pointer in a struct or an integer has no length, so its range is its whole allocation, unless it points
// into a buffer argument.
PREFLIGHT_LOCAL inline void add_embedded_pointers(const erased_arguments& arguments, user_memory& found) {
  constexpr CUdeviceptr above_any_size = 1ULL << 40;
  std::vector<argument_pointer>& all = found.pointers;
  const std::vector<argument_pointer> buffers = all;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].may_hold_pointers) continue;
    for_each_word(arguments[i].value, arguments[i].value_bytes, [&](std::size_t byte, CUdeviceptr word) {
      const std::vector<address_range> parts = allocation_parts(word);
      // Pool addresses are low enough to be sizes, so a misaligned window counts only if it is higher.
      if (parts.empty() || (word < above_any_size && byte % 4 != 0 && arguments[i].value_bytes % 4 == 0))
        return false;
      if (arguments[i].is_integer && word < above_any_size)
        fail(errc::argument, joined("argument ", i + 1,
                                    " is an integer that may be a size or an address in a memory pool, and "
                                    "what is done with it differs. Make an address a pointer parameter."));
      const auto around = std::find_if(buffers.begin(), buffers.end(), [&](const argument_pointer& each) {
        return word >= each.range.begin && word < each.range.end;
      });
      if (around != buffers.end()) {
        all.push_back({i, byte, word, around->range, 0, true});
      } else if (parts.size() == 1) {
        all.push_back({i, byte, word, parts[0]});
      } else {
        found.sparse_parts.insert(found.sparse_parts.end(), parts.begin(), parts.end());
      }
      return true;
    });
  }
}

inline void merge_into_regions(const erased_arguments& arguments, user_memory& found) {
  std::vector<argument_pointer*> by_start;
  by_start.reserve(found.pointers.size());
  for (argument_pointer& each : found.pointers) by_start.push_back(&each);
  std::sort(by_start.begin(), by_start.end(),
            [](auto* a, auto* b) { return a->range.begin < b->range.begin; });
  for (argument_pointer* const each : by_start) {
    if (found.regions.empty() || each->range.begin >= found.regions.back().start + found.regions.back().bytes)
      found.regions.push_back({each->range.begin});
    region& last = found.regions.back();
    last.bytes = std::max<std::size_t>(last.bytes, each->range.end - last.start);
    last.is_writable = last.is_writable || arguments[each->argument].is_writable;
    ++last.pointers;
    each->region = found.regions.size() - 1;
  }
}

PREFLIGHT_LOCAL inline user_memory find_user_memory(const erased_arguments& arguments) {
  user_memory found;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const erased_argument& given = arguments[i];
    if (given.lost) throw error(refuse_lossy_conversion(prepared_launch(), *given.lost));
    if (given.memory.bytes == 0) continue;
    require_valid_buffer(given, i + 1);
    const auto start = reinterpret_cast<CUdeviceptr>(given.memory.start);
    for_each_word(given.value, given.value_bytes, [&](std::size_t byte, CUdeviceptr word) {
      if (word == start) found.pointers.push_back({i, byte, start, {start, start + given.memory.bytes}});
      return word == start;
    });
    if (memory_type_at(start) == CU_MEMORYTYPE_HOST)
      found.remark = joined("Argument ", i + 1,
                            " is host memory, and the calls were timed on copies in device memory. ");
  }
  add_embedded_pointers(arguments, found);
  merge_into_regions(arguments, found);
  return found;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
