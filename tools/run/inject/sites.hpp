// The host's call stack at a launch. Unwinding takes longer than the launch, so each thread remembers where
// on its stack the return addresses of a site lay, and only compares those.
#pragma once

#include <unwind.h>

#include "run/inject/loaded_files.hpp"
#include "run/inject/recorder.hpp"
#include "run/libraries.hpp"

namespace preflight::detail::run {

class site_finder {
 public:
  // An index into the ledger's sites; 0 if it has no room. `kernel` only spreads the sites over the cache.
  __attribute__((noinline)) int site_here(const void* kernel) {
    const auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    const std::uintptr_t mixed = (reinterpret_cast<std::uintptr_t>(kernel) ^ frame) * 0x9E3779B97F4A7C15ULL;
    auto& set = sets_[mixed >> 56];
    for (const stack_print& known : set) {
      if (known.frame == frame && known.is_on_stack()) return known.site;
    }
    if (set.size() == most_in_set) set.erase(set.begin());
    stack_print& added = set.emplace_back();
    added.frame = frame;
    unwinding walk{added, {}, frame};
    _Unwind_Backtrace(take_frame, &walk);
    return added.site = index_of(walk.calls);
  }

 private:
  static constexpr std::size_t most_in_set = 32;

  struct stack_print {
    std::uintptr_t frame = 0;
    std::vector<std::pair<const std::uintptr_t*, std::uintptr_t>> returns;  // where each lay, and what it was
    int site = 0;

    // The innermost first: once those agree, the next place is one of this stack's.
    bool is_on_stack() const {
      for (const auto& [place, address] : returns) {
        if (*place != address) return false;
      }
      return true;
    }
  };

  struct unwinding {
    stack_print& print;
    std::vector<std::uintptr_t> calls;
    std::uintptr_t floor;  // of the frames that are still to come
  };

  // NOLINTBEGIN(performance-no-int-to-ptr)
  static _Unwind_Reason_Code take_frame(_Unwind_Context* context, void* data) {
    unwinding& walk = *static_cast<unwinding*>(data);
    const std::uintptr_t address = _Unwind_GetIP(context);
    const std::uintptr_t top = _Unwind_GetCFA(context);
    if (address == 0) return _URC_END_OF_STACK;
    if (top <= walk.floor) return _URC_NO_REASON;
    // A return address lies in the callee's frame: at its top on x86, and lower on Arm.
    constexpr std::uintptr_t largest_frame = 1 << 16;
    for (std::uintptr_t at = top - sizeof(at); at >= walk.floor && top - at < largest_frame;
         at -= sizeof(at)) {
      const auto* const place = reinterpret_cast<const std::uintptr_t*>(at);
      if (*place != address) continue;
      walk.print.returns.emplace_back(place, address);
      break;
    }
    walk.floor = top;
    walk.calls.push_back(address - 1);
    return walk.calls.size() < most_frames ? _URC_NO_REASON : _URC_END_OF_STACK;
  }

  static int index_of(const std::vector<std::uintptr_t>& calls) {
    recorder& records = the_recorder();
    auto& sites = records.book().sites;
    const std::string key(reinterpret_cast<const char*>(calls.data()), calls.size() * sizeof(calls[0]));
    const site_row* const row = records.row_for(sites, key, [&] {
      const char* const own_file = file_around(site_placeholder).path;
      site_row made;
      for (const std::uintptr_t call : calls) {
        const file_place file = file_around(reinterpret_cast<const void*>(call));
        if (file.path && file.path != own_file)
          made.frames[made.depth++] = {records.keep(whole_path_of(file)), call - file.base};
      }
      return made;
    });
    return row ? static_cast<int>(row - sites.rows) : 0;
  }
  // NOLINTEND(performance-no-int-to-ptr)

  std::vector<stack_print> sets_[256];
};

// The file that called CUDA.
inline std::string caller_at(int site) {
  const ledger& book = the_recorder().book();
  const site_row& row = book.sites.rows[site];
  for (int i = 0; i < row.depth; ++i) {
    std::string file = book.string_at(row.frames[i].file);
    if (!is_cuda_itself(file)) return file;
  }
  return {};
}

}  // namespace preflight::detail::run
