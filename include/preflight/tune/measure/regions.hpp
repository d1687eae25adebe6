// Finds the user's memory that a call's arguments lead to.
#pragma once

#include <preflight/launch/use_plan.hpp>
#include <preflight/tune/measure/arguments.hpp>
#include <preflight/tune/measure/gpu.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

// Memory that is copied as one, so that buffers which overlap still do in the copy.
struct region {
  CUdeviceptr start = 0;
  std::size_t bytes = 0;
  bool is_writable = false;
  int pointers = 0;  // that lead into it
};

// A pointer in an argument, and the memory that it stands for.
struct held_pointer {
  std::size_t argument = 0;  // from 0
  std::size_t byte = 0;      // within the argument
  CUdeviceptr address = 0;
  address_range reach{};
  std::size_t region = 0;
  bool is_in_buffer = false;  // it is a struct's, and points into another argument's buffer
};

struct user_memory {
  std::vector<region> regions;
  std::vector<held_pointer> pointers;
  std::string remark;

  std::size_t bytes() const {
    std::size_t sum = 0;
    for (const region& each : regions) sum += each.bytes;
    return sum;
  }
};

// 0 for an address that CUDA does not know.
PREFLIGHT_LOCAL inline unsigned memory_type_at(CUdeviceptr address) {
  unsigned type = 0;
  CUpointer_attribute name = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  void* value = &type;
  the_driver().pointer_attributes(1, &name, &value, address);
  return type;
}

// Copying a bad buffer would fault, and lose the context.
PREFLIGHT_LOCAL inline void require_sound_buffer(const given_argument& given, std::size_t position) {
  const auto start = reinterpret_cast<CUdeviceptr>(given.memory.start);
  if (memory_type_at(start) == 0)
    fail(errc::pointer, joined("argument ", position,
                               " is no memory of CUDA's: it is null, freed, or ordinary host "
                               "memory. Pass a buffer from cudaMalloc."));
  if (const long long left = bytes_left_at(given.memory.start); given.memory.bytes > left)
    fail(errc::pointer,
         joined("argument ", position, " is longer than its allocation: it has ", given.memory.bytes,
                " B, and only ", left, " B are left there. Give its length in elements."));
  if (start % given.format.bytes != 0)
    fail(errc::pointer, joined("argument ", position, " is misaligned: its elements need a multiple of ",
                               given.format.bytes, " B. Check its offset and casts."));
}

template <class Visit>
void for_each_word(const given_argument& given, const Visit& visit) {
  for (std::size_t byte = 0; byte + sizeof(CUdeviceptr) <= given.value_bytes; byte += sizeof(CUdeviceptr)) {
    CUdeviceptr word = 0;
    std::memcpy(&word, static_cast<const char*>(given.value) + byte, sizeof(word));
    visit(byte, word);
  }
}

// A struct's pointer has no length, so it stands for its whole allocation unless it points into a buffer.
PREFLIGHT_LOCAL inline void add_pointers_of_structs(const given_arguments& arguments,
                                                    std::vector<held_pointer>& all) {
  const std::vector<held_pointer> buffers = all;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].may_hold_pointers) continue;
    for_each_word(arguments[i], [&](std::size_t byte, CUdeviceptr word) {
      const auto around = std::find_if(buffers.begin(), buffers.end(), [&](const held_pointer& each) {
        return word >= each.reach.begin && word < each.reach.end;
      });
      if (around != buffers.end()) return all.push_back({i, byte, word, around->reach, 0, true});
      if (word == 0) return;
      // One past the end of an allocation is a valid pointer.
      const allocated_range whole =
          allocation_around(the_driver(), memory_type_at(word) != 0 ? word : word - 1);
      if (whole.end != 0) all.push_back({i, byte, word, {whole.begin, whole.end}});
    });
  }
}

inline void join_into_regions(const given_arguments& arguments, user_memory& found) {
  std::vector<held_pointer*> by_start;
  by_start.reserve(found.pointers.size());
  for (held_pointer& each : found.pointers) by_start.push_back(&each);
  std::sort(by_start.begin(), by_start.end(),
            [](auto* a, auto* b) { return a->reach.begin < b->reach.begin; });
  for (held_pointer* const each : by_start) {
    if (found.regions.empty() || each->reach.begin >= found.regions.back().start + found.regions.back().bytes)
      found.regions.push_back({each->reach.begin});
    region& last = found.regions.back();
    last.bytes = std::max<std::size_t>(last.bytes, each->reach.end - last.start);
    last.is_writable = last.is_writable || arguments[each->argument].is_writable;
    ++last.pointers;
    each->region = found.regions.size() - 1;
  }
}

PREFLIGHT_LOCAL inline user_memory find_user_memory(const given_arguments& arguments) {
  user_memory found;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const given_argument& given = arguments[i];
    if (given.lost) throw error(refuse_lost(prepared_launch(), *given.lost));
    if (given.memory.bytes == 0) continue;
    require_sound_buffer(given, i + 1);
    const auto start = reinterpret_cast<CUdeviceptr>(given.memory.start);
    for_each_word(given, [&](std::size_t byte, CUdeviceptr word) {
      if (word == start) found.pointers.push_back({i, byte, start, {start, start + given.memory.bytes}});
    });
    if (memory_type_at(start) == CU_MEMORYTYPE_HOST)
      found.remark = joined("Argument ", i + 1,
                            " is host memory, and the calls were timed on copies in device memory. ");
  }
  add_pointers_of_structs(arguments, found.pointers);
  join_into_regions(arguments, found);
  return found;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
