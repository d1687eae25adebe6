// What a watched process shares with the launcher. The records lie in System V shared memory, so that the
// counts and the markers outlive a process that aborts or hangs. Only pages that are written take memory.
#pragma once

#include <preflight/dry_run/report.hpp>
#include <preflight/support/format.hpp>
#include <preflight/watch/journal.hpp>

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <tuple>

namespace preflight::detail::run {

// Raise this with any change to this file.
inline constexpr int records_version = 8;

inline constexpr const char* socket_variable = "PREFLIGHT_RUN_SOCKET";
inline constexpr const char* patterns_variable = "PREFLIGHT_RUN_ONLY";  // one on each line
// The package in tools/python sets these two.
inline constexpr const char* cupti_variable =
    "PREFLIGHT_RUN_CUPTI";  // the copies that Python has, one on each line
inline constexpr const char* test_variable = "PREFLIGHT_RUN_TEST";  // for the processes that a test starts

using counter = unsigned long long;

// Each phase of a test has a number, with pytest's process id in its high half. A process that outlives the
// test which started it keeps that test's number, so findings go to whichever test the same pytest runs then.
inline counter pytest_of(counter test) { return test >> 32; }

// A process sends each on a new connection, since the program may close any file, and waits for a reply.
struct notification {
  int version = records_version;
  int segment = -1;
  counter test = 0;        // if not 0, it asks for that test's findings, and the reply is their text
  char failure[512] = {};  // why the process cannot be watched
};
enum class reply : char { proceed, terminate };

// An abstract address, which leaves no file behind.
inline sockaddr_un socket_address(const char* name) {
  sockaddr_un address = {AF_UNIX, {}};
  std::snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "%s", name);
  return address;
}

// Only the launcher resolves call sites. Until then a message has this as the file name, and the index of
// the site_row as the line.
inline constexpr const char* site_placeholder = "\x01";

// Rows are added by one thread at a time, and never move.
template <class Row, unsigned Capacity>
struct table {
  unsigned count;
  Row rows[Capacity];

  unsigned size() const { return std::min(__atomic_load_n(&count, __ATOMIC_ACQUIRE), Capacity); }
  const Row* begin() const { return rows; }
  const Row* end() const { return rows + size(); }

  // Null when it is full.
  Row* add(const Row& row) {
    if (count == Capacity) return nullptr;
    rows[count] = row;
    return &rows[__atomic_fetch_add(&count, 1, __ATOMIC_RELEASE)];
  }
};

struct text_ref {
  unsigned at = 0;
  unsigned bytes = 0;

  bool empty() const { return bytes == 0; }
};

// How much of a launch the dry run checked, or that CUDA refused it.
enum outcome { checked, checked_in_part, not_checked, refused, outcome_count };

inline void count_one(counter& count) { __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED); }

inline constexpr int max_remarks = 4;
inline constexpr int max_static_variables = 16;
inline constexpr std::size_t max_configurations_per_kernel = 64;

struct kernel_row {
  text_ref symbol;
  text_ref why_not_checked;            // if no launch can be checked, as without PTX
  text_ref first_gaps[outcome_count];  // else what the first launch with each outcome left unchecked
  text_ref thread_gap;                 // the first check of threads that did not finish
  text_ref remarks[max_remarks];
  kernel_facts facts;
  device_facts device;
  int argument_count = 0;
  bool is_user_kernel = true;  // else a library chooses its launch configuration
  bool uses_extern_shared = false;
  int static_variables[max_static_variables] = {};  // their bytes, up to the first 0
  counter launches[outcome_count] = {};
  counter guarded_launches = 0;
};

struct configuration_row {
  unsigned kernel = 0;
  launch_shape shape;
  occupancy resident;
  counter launches = 0;
  counter nanoseconds = 0;  // for which they were seen to be running
  byte_range shared_reach;
  byte_range reaches[recorded_arguments];
};

// An access_verdict, with the worst result of any launch.
struct access_row {
  unsigned kernel = 0;
  access_kind kind = access_kind::read;
  verdict result = verdict::proved;
  unknown_reason reason = unknown_reason::none;
  int ptx_line = 0;
  int line = 0;
  int kernel_line = 0;
  int argument = 0;
  access_witness witness;
  text_ref statement;
  text_ref call_lines;  // with spaces between them
  text_ref file;
  text_ref kernel_file;
  text_ref array;
  text_ref message;
  bool is_guarded = false;
};

struct watched_access : access_verdict {
  bool is_guarded = false;
};

// For two access_rows or watched_accesses of one access: the worse wins, then the one that has no guard, and
// then the one that names an array.
template <class Access>
bool supersedes(const Access& added, const Access& kept) {
  const auto rank = [](const Access& a) { return std::tuple(a.result, !a.is_guarded, !a.array.empty()); };
  return rank(added) > rank(kept);
}

inline void widen(byte_range& all, const byte_range& more) {
  if (more.begin == more.end) return;
  all =
      all.begin == all.end ? more : byte_range{std::min(all.begin, more.begin), std::max(all.end, more.end)};
}

inline auto sizes_of(const launch_shape& s) {
  return std::array<unsigned, 12>{s.grid.x,    s.grid.y,       s.grid.z,      s.block.x,
                                  s.block.y,   s.block.z,      s.cluster.x,   s.cluster.y,
                                  s.cluster.z, s.shared_bytes, s.cooperative, s.overlap_previous};
}

inline constexpr int max_frames = 40;

struct stack_frame {
  text_ref file;
  unsigned long long address = 0;  // of the call, as the file's symbols give it
};

// A line of Python, or else a call stack.
struct site_row {
  text_ref python_file;
  int python_line = 0;
  int depth = 0;
  stack_frame frames[max_frames];  // the innermost first
};

enum class finding_kind { before_launch, refusal, missing_opt_in, fault, unwritten, guard, remark, note };

struct finding_row {
  finding_kind kind = finding_kind::note;
  errc code = errc::ok;
  text_ref symbol;  // empty for a fault
  text_ref explanation;
  text_ref launch;       // its configuration and arguments
  int site = 0;          // 0 is none
  text_ref source_file;  // of the kernel's own line, if that is known
  int source_line = 0;
  counter test = 0;  // that pytest was running; 0 is none
  counter count = 0;
  counter stopped_accesses = 0;        // by guards
  mutable bool is_suppressed = false;  // the launcher sets this
};

// Its markers are registered with CUDA, which takes whole pages.
struct alignas(4096) timed_journal {
  journal log;
  configuration_row* configurations[journal_slots];  // of each slot, in the watched process; may be null
};

inline constexpr unsigned max_journals = 16;

struct shared_records {
  timed_journal journals[max_journals];
  unsigned journal_count;
  bool is_full;  // some table had no room
  counter graph_launches;
  counter unwatched_launches;  // of kernels that --only leaves out, or that have no row
  table<kernel_row, 1 << 16> kernels;
  table<configuration_row, 1 << 16> configurations;
  table<access_row, 1 << 19> accesses;
  table<site_row, 1 << 14> sites;
  table<finding_row, 1 << 12> findings;
  unsigned text_bytes;
  char text[64 << 20];

  // The program can write here too, so no index is trusted.
  std::string string_at(const text_ref& ref) const {
    return ref.at <= sizeof(text) && ref.bytes <= sizeof(text) - ref.at
               ? std::string(text + ref.at, ref.bytes)
               : "";
  }
};

// Kernels with the same key are added up, over devices and processes.
inline std::string kernel_key(const std::string& symbol, const device_facts& device,
                              const kernel_facts& facts, const std::string& why_not_checked) {
  return joined(symbol, "\n", device.sm, " ", device.sm_count, " ", facts.registers, " ", facts.static_shared,
                " ", facts.local_bytes, " ", facts.max_threads, why_not_checked);
}

// Identifies a mistake that is repeated with other sizes and addresses. An argument's number stays, and so do
// the digits in a name.
inline std::string without_numbers(std::string_view explanation) {
  std::string kept;
  for (std::size_t at = 0; at < explanation.size();) {
    const bool is_number = is_digit(explanation[at]) && !ends_with(kept, "argument ") &&
                           (kept.empty() || !is_name_character(kept.back()));
    if (!is_number) kept += explanation[at];
    for (++at; is_number && at < explanation.size() && is_name_character(explanation[at]);) ++at;
  }
  return kept;
}

}  // namespace preflight::detail::run
