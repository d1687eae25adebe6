// Follows what a grid that stops short has left unwritten, until something writes it or needs it.
#pragma once

#include <preflight/dry_run/check/framework.hpp>

#include <atomic>
#include <vector>

#include "run/inject/recorder.hpp"

namespace preflight::detail::run {

struct unwritten_part {
  address_range bytes;
  address_range array;    // its allocation, or its block of a pool
  address_range written;  // by the launch itself
  bool is_solid = false;  // else only the first byte is surely unwritten
  bool is_for_graph = false;
  finding_text finding{};
};

// What a launch does to global memory. Each range encloses what it stands for.
struct launch_memory {
  std::vector<address_range> writes;
  std::vector<address_range> sure_reads;
  std::vector<unwritten_part> unwritten;
  bool is_whole = false;  // else there may be other writes through its arguments
  bool may_write_anywhere = false;
};

inline std::atomic<bool> has_unwritten_parts{false};

// For a launch that has not been seen before. Later ones may leave out what it has written.
void remember_writes(const std::vector<address_range>& writes);

// After a launch. `memory` may be null.
void follow_launch(const launch_memory* memory, const std::string& symbol, const description& described,
                   void* const* arguments);

// These are called before the copy, the memset or the free. A range may be empty.
void follow_copy(const address_range& from, const address_range& to);
void follow_free(unsigned long long begin);

// After work that may have written anything.
void forget_unwritten_parts(bool keeps_those_of_graphs = false);

}  // namespace preflight::detail::run
