// The memory that a guarded copy shares with the host: its extra parameter, its records, and the table of
// live allocations.
#pragma once

#include <preflight/support/version.hpp>

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

// Starts a copy's text, so that preflight-run does not guard a copy again.
inline constexpr std::string_view copy_mark = "// preflight: a guarded copy\n";

// The first words of the extra parameter. The copy's bounds follow them.
enum header_word : int {
  device_word,  // the address of the device_state
  host_word,    // of the host_state
  ticket_word,  // the launch's number, which also picks its slot, below a generation
  shared_word,  // the end of the block's shared memory, and in the high half its extern bytes
  header_words,
};

inline constexpr unsigned slot_count = 4096;

// The first bad access of a launch. The GPU fills an empty one, and the host empties it.
struct fault_record {
  std::uint32_t is_full;
  std::uint32_t check;
  std::uint64_t noted;  // an address, an offset or an index, as the check's note_form says
  std::uint64_t ticket;
  std::uint64_t count;  // of all bad accesses of all launches that have had this slot
  std::uint32_t thread[3];
  std::uint32_t block[3];
  std::uint64_t padding;
};

struct live_range {
  std::uint64_t begin;
  std::uint64_t end;
};

// Both ends of an empty range on the GPU, where a size is subtracted from the end.
inline constexpr long long nowhere = 1LL << 62;

inline constexpr unsigned max_live_ranges = 65536;

// Pinned host memory, which the host reads and writes with no call and no wait.
struct host_state {
  alignas(64) std::uint32_t has_news;  // some record has changed
  // One thread at a time asks whether an address is live.
  alignas(64) std::uint32_t question;
  std::uint64_t asked_address;
  std::uint64_t asking_ticket;
  alignas(64) std::uint32_t answered;  // the question's number
  alignas(16) live_range answer;       // empty for a dead address
  alignas(64) std::uint64_t range_count;
  alignas(16) live_range ranges[max_live_ranges];  // sorted: the answers that still hold
  fault_record records[slot_count];
};

struct launch_state {
  std::uint64_t faulty_ticket;
  std::uint64_t count;
  std::uint32_t dead_answers;       // the ticket times max_dead_answers times two, plus their count
  std::uint32_t unanswered_ticket;  // its low half
};

// After so many, a launch stops asking, and takes any address that is not in the table for dead.
inline constexpr unsigned max_dead_answers = 256;

// The GPU reads the host's table slowly, so it keeps what it has found there. A range goes under the granule
// of the address that found it, at the level that suits its size. Above address_bits, its end has the table's
// generation, which the high bits of a ticket give too. Generation 0 uses no cache.
inline constexpr int granule_bits[] = {9, 14, 20};
inline constexpr unsigned cached_ranges = 8192;
inline constexpr int address_bits = 48;

struct device_state {
  std::uint32_t lock;
  std::uint32_t questions;
  std::uint64_t host_address;  // of the host_state
  launch_state launches[slot_count];
  alignas(16) live_range found[std::size(granule_bits)][cached_ranges];
};

// A thread's local memory for its guards. What callees need of the kernel follows it.
inline constexpr int checks_per_segment = 32;
struct thread_state {
  std::uint64_t notes[checks_per_segment];  // of each check that has failed since the last flush
  live_range stack;                         // encloses the thread's local variables
  live_range arguments;                     // encloses those whose generic address is taken
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
