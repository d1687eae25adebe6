#include "run/inject/call_stacks.hpp"

#include <unwind.h>

#include "run/inject/recorder.hpp"
#include "run/libraries.hpp"

namespace preflight::detail::run {
namespace {

struct unwinding {
  cached_stack& stack;
  std::vector<std::uintptr_t> calls;
  std::uintptr_t floor;  // of the frames that are still to come
};

// NOLINTBEGIN(performance-no-int-to-ptr)
_Unwind_Reason_Code take_frame(_Unwind_Context* context, void* data) {
  unwinding& walk = *static_cast<unwinding*>(data);
  const std::uintptr_t address = _Unwind_GetIP(context);
  const std::uintptr_t top = _Unwind_GetCFA(context);
  if (address == 0) return _URC_END_OF_STACK;
  if (top <= walk.floor) return _URC_NO_REASON;
  // A return address lies in the callee's frame: at its top on x86, and lower on Arm.
  constexpr std::uintptr_t largest_frame = 1 << 16;
  for (std::uintptr_t at = top - sizeof(at); at >= walk.floor && top - at < largest_frame; at -= sizeof(at)) {
    const auto* const place = reinterpret_cast<const std::uintptr_t*>(at);
    if (*place != address) continue;
    walk.stack.returns.emplace_back(place, address);
    break;
  }
  walk.floor = top;
  walk.calls.push_back(address - 1);
  return walk.calls.size() < max_frames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

int index_of(const std::vector<std::uintptr_t>& calls) {
  auto& sites = the_recorder().records().sites;
  const std::string key(reinterpret_cast<const char*>(calls.data()), calls.size() * sizeof(calls[0]));
  const site_row* const row = the_recorder().row_for(sites, key, [&] {
    const char* const own_file = file_containing(site_placeholder).path;
    site_row made;
    for (const std::uintptr_t call : calls) {
      const loaded_file file = file_containing(reinterpret_cast<const void*>(call));
      if (file.path && file.path != own_file)
        made.frames[made.depth++] = {the_recorder().intern(absolute_path_of(file)), call - file.base};
    }
    return made;
  });
  return row ? static_cast<int>(row - sites.rows) : 0;
}
// NOLINTEND(performance-no-int-to-ptr)

}  // namespace

cached_stack call_stack_cache::unwind(std::uintptr_t frame) {
  cached_stack stack{frame, {}, 0};
  unwinding walk{stack, {}, frame};
  _Unwind_Backtrace(take_frame, &walk);
  stack.site = index_of(walk.calls);
  return stack;
}

loaded_file file_that_called_cuda() {
  loaded_file caller;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* found) {
        static const char* const own_file = file_containing(site_placeholder).path;
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        const loaded_file file = file_containing(reinterpret_cast<const void*>(_Unwind_GetIP(context) - 1));
        if (!file.path || file.path == own_file || is_cuda_itself(file.path)) return _URC_NO_REASON;
        *static_cast<loaded_file*>(found) = file;
        return _URC_END_OF_STACK;
      },
      &caller);
  return caller;
}

}  // namespace preflight::detail::run
