// The result of analysing a launch. It holds for any launch of the same shape and scalars, whatever its
// arrays' lengths, and so can be cached.
#pragma once

#include <preflight/analysis/thread_verdicts.hpp>

#include <memory>
#include <set>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// Encloses every byte that one site may touch in one array, whatever the data.
struct site_range {
  std::uint32_t site = 0;
  interval bytes{unbounded, -unbounded};  // from the first byte to the end
  // For the low end and the high one: why it may lie beyond the array's witness.
  unknown_reason why_loose[2] = {unknown_reason::budget, unknown_reason::budget};
};

// What a launch touches in one array.
struct reach {
  array_id array;
  std::optional<witness> lowest;
  std::optional<witness> highest;
  interval possible{unbounded, -unbounded};  // the hull of `sites`
  std::vector<site_range> sites{};           // sorted

  bool is_possible() const { return !possible.is_empty(); }

  bool is_written(const program& code) const {
    return std::any_of(sites.begin(), sites.end(), [&](const site_range& range) {
      return code.sites[range.site].kind != site_kind::read && !range.bytes.is_empty();
    });
  }

  struct ends {
    const witness& low;
    const witness& high;
  };

  // The two accesses that enclose what is surely touched. None where approximate addresses pass each other.
  std::optional<ends> sure_ends() const {
    if (!lowest || !highest || lowest->begin > highest->begin) return std::nullopt;
    return ends{*lowest, *highest};
  }

  // Whether no access can lie beyond the two witnesses.
  bool is_exact() const {
    return !is_possible() || (lowest && highest && possible.is_within({lowest->begin, highest->end}));
  }
};

// One reach for each array is the cheaper. One for each site of each array has a witness for every site.
enum class grouping { by_array, by_site };

// What is surely touched through a pointer among the arguments; empty if nothing is.
struct argument_range {
  array_id array;
  std::uint32_t reach;
  bool is_written;
  wide begin;
  wide end;

  // For another array's bytes, from whose pointer this one's is `shift` away.
  bool may_point_into(const interval& bytes, wide shift) const {
    return shift == 0 || (shift >= bytes.low && shift < bytes.high) ||
           (begin + shift < bytes.high && end + shift > bytes.low);
  }
};

struct footprint {
  std::vector<reach> reaches;          // sorted by array
  std::vector<site_verdict> verdicts;  // of the checks that need no array's length
  std::vector<argument_range> argument_ranges;
  std::shared_ptr<const thread_verdicts> threads;  // they hold only for arguments that overlap alike
  bool has_thread_finding = false;                 // so that a clean launch need not read them
  bool hides_accesses = false;         // some may be missing from `reaches`, or counted from the wrong array
  std::vector<int> private_variables;  // as in event_log
  // Sites from this block on may lack events, for this reason.
  block_id first_incomplete_block = no_block;
  unknown_reason why_incomplete = unknown_reason::none;
  bool reaches_opaque_call = false;
  bool has_open_loop = false;
  int failures_by_data = 0;  // asserts and traps that only data could rule out
  std::set<block_id> widened_loops;
  std::vector<argument_read> reads;
  long long work = 0;                      // of the symbolic execution
  std::vector<bool> data_dependent_sites;  // in their address, or in which threads reach them

  std::vector<argument_read> unknown_values;  // as in its launch_inputs
  std::uint64_t serial = 0;                   // which its cache gives it

  // Whether each write to global memory is counted from an argument or a variable.
  bool sees_all_writes(const program& code) const {
    return !hides_accesses && std::none_of(reaches.begin(), reaches.end(), [&](const reach& each) {
      return each.array.kind == base_kind::absolute && each.is_written(code);
    });
  }

  std::size_t heap_bytes() const {
    std::size_t bytes = reaches.capacity() * sizeof(reach) + verdicts.capacity() * sizeof(site_verdict) +
                        private_variables.capacity() * sizeof(int) +
                        reads.capacity() * sizeof(argument_read) +
                        argument_ranges.capacity() * sizeof(argument_range) +
                        data_dependent_sites.capacity() / 8 + (threads ? sizeof(thread_verdicts) : 0);
    for (const reach& each : reaches) bytes += each.sites.capacity() * sizeof(site_range);
    return bytes;
  }
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
