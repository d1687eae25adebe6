// pf::dry_report: what a dry run found.
#pragma once

#include <preflight/analysis/verdict.hpp>
#include <preflight/check/limit.hpp>
#include <preflight/check/status.hpp>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// Offsets in bytes from the start of an array. Both are 0 where nothing was seen to be touched.
struct byte_range {
  long long begin = 0;  ///< The first byte. It is negative for one before the array.
  long long end = 0;    ///< Just past the last.
};

/// A thread that makes an access wrongly, whatever the data.
struct access_witness {
  dim3 thread{0, 0, 0};
  dim3 block{0, 0, 0};
  byte_range bytes;  ///< What it touches, counted from the access's array.
};

/// A line of CUDA source. It is empty unless the kernel was built with -lineinfo or -G.
struct source_location {
  std::string file;
  int line = 0;
};

/// One access of a kernel, and its verdict for one launch. A function that is called twice has its accesses
/// listed twice.
struct access_verdict {
  verdict result = verdict::proved;
  access_kind kind = access_kind::read;
  std::string statement;        ///< Such as "st.global.f32 [%rd4], %f1".
  int ptx_line = 0;             ///< The statement's line in the PTX of its file, from 1.
  std::vector<int> call_lines;  ///< The PTX lines of the calls that lead to it, the innermost first.
  source_location source;       ///< The statement's own line, which may be in an inlined function.
  source_location in_kernel;    ///< The line of the kernel's body that leads there.
  /// What it is checked against, such as "argument 2". Empty if no thread makes it, or it is not modelled.
  std::string array;
  int argument = 0;                              ///< The one that `array` comes from, counted from 1; else 0.
  unknown_reason reason = unknown_reason::none;  ///< For verdict::unknown.
  access_witness witness;                        ///< For verdict::violated.
  std::string message;                           ///< Either of those two as a sentence.
};

/// What one check of threads against each other found in a sample of the launch.
struct sampled_verdict {
  sample_result result = sample_result::unknown;  ///< It stays unknown if the kernel is not analysed.
  unknown_reason reason = unknown_reason::none;   ///< Why a check that ran did not finish.
  std::string message;                            ///< That reason, or the mistake, as a sentence.
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct dry_result {
  status outcome;
  bool is_analysed = true;  // else the first remark says why not
  bool is_complete = true;
  std::vector<access_verdict> accesses;
  sampled_verdict races;
  sampled_verdict barriers;
  sampled_verdict uninitialised;
  int blocks_sampled = 0;
  std::vector<std::string> remarks;
  std::vector<byte_range> reaches;  // by parameter
  byte_range shared_reach;
  occupancy resident{};
  dim3 grid{0, 0, 0};
  dim3 block{0, 0, 0};
  std::size_t shared_bytes = 0;
  std::size_t static_shared_bytes = 0;
  int registers = 0;
};

inline std::string not_analysed_remark(std::string_view why) {
  return "The launch is not checked: " + std::string(why);
}

struct dry_run_access;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// What dry_run found. Its figures are zero if configure's own checks refuse the launch. It is plain data:
/// no member throws or waits, though a copy allocates.
class dry_report {
 public:
  /// The first refusal of configure, the contract or the dry run. It has errc::image if the kernel could not
  /// be analysed at all, as without PTX.
  preflight::status status() const noexcept { return result_.outcome; }
  /// Whether the kernel was analysed, and nothing refuses the launch.
  explicit operator bool() const noexcept { return result_.outcome.ok(); }

  /// A verdict for each access of the kernel, in the order of its PTX. Reads of parameters at constant
  /// offsets are left out. It is empty if the kernel was not analysed, or the grid is empty.
  const std::vector<access_verdict>& accesses() const noexcept { return result_.accesses; }
  /// Whether two threads touch the same bytes with nothing to order them.
  const sampled_verdict& races() const noexcept { return result_.races; }
  /// Whether threads disagree on a barrier, or use a lane that is not there.
  const sampled_verdict& barriers() const noexcept { return result_.barriers; }
  /// Whether a value from unwritten shared memory is used.
  const sampled_verdict& uninitialised() const noexcept { return result_.uninitialised; }
  /// How many blocks those three checks ran.
  int blocks_sampled() const noexcept { return result_.blocks_sampled; }

  /// False if a verdict is unknown, or something else was not checked.
  bool complete() const noexcept { return result_.is_complete; }
  /// A sentence on each thing that was not checked, and why, or that is suspect and not refused.
  const std::vector<std::string>& remarks() const noexcept { return result_.remarks; }

  /// The bytes that some thread surely touches through an argument, counted from 1. A shared_span counts by
  /// its place among the parameters. For a struct, it is the first of its pointers that is used.
  byte_range reach(int argument) const noexcept {
    return argument >= 1 && static_cast<std::size_t>(argument) <= result_.reaches.size()
               ? result_.reaches[argument - 1]
               : byte_range();
  }
  /// The same for extern shared memory, spans included.
  byte_range shared_reach() const noexcept { return result_.shared_reach; }

  /// How much of the launch is resident on one SM.
  preflight::occupancy occupancy() const noexcept { return result_.resident; }
  /// The grid, in blocks.
  dim3 grid() const noexcept { return result_.grid; }
  /// The block, in threads.
  dim3 block() const noexcept { return result_.block; }
  /// The extern shared memory of each block.
  std::size_t shared_bytes() const noexcept { return result_.shared_bytes; }
  /// The static shared memory of each block.
  std::size_t static_shared_bytes() const noexcept { return result_.static_shared_bytes; }
  /// The kernel's registers for each thread; 0 on a profile that it has no machine code for.
  int registers() const noexcept { return result_.registers; }

 private:
  friend struct detail::dry_run_access;

  detail::dry_result result_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
