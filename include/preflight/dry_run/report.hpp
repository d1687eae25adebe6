// pf::dry_report: what a dry run found.
#pragma once

#include <preflight/check/limit.hpp>
#include <preflight/check/status.hpp>

#include <string>
#include <utility>
#include <vector>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// Offsets in bytes from the start of an array. Both are 0 where nothing was seen to be touched.
struct byte_range {
  long long begin = 0;  ///< The first byte. It is negative for one before the array.
  long long end = 0;    ///< Just past the last.
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct dry_findings {
  status outcome;
  bool is_followed = true;  // else the first remark says why not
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

struct dry_run_access;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// What dry_run found. Its figures are zero if configure's own checks refuse the launch.
class dry_report {
 public:
  /// The first refusal of configure, the contract or the dry run. It has errc::image if the kernel could not
  /// be followed at all, as without PTX.
  preflight::status status() const noexcept { return found_.outcome; }
  /// Whether the kernel was followed, and nothing refuses the launch.
  explicit operator bool() const noexcept { return found_.outcome.ok(); }

  /// False where something was not judged.
  bool complete() const noexcept { return found_.remarks.empty(); }
  /// A sentence on each thing that was not judged, and why.
  const std::vector<std::string>& remarks() const noexcept { return found_.remarks; }

  /// The bytes that some thread surely touches through an argument, counted from 1. A shared_span counts by
  /// its place among the parameters. For a struct, it is the first of its pointers that is used.
  byte_range reach(int argument) const noexcept {
    return argument >= 1 && static_cast<std::size_t>(argument) <= found_.reaches.size()
               ? found_.reaches[argument - 1]
               : byte_range();
  }
  /// The same for extern shared memory, spans included.
  byte_range shared_reach() const noexcept { return found_.shared_reach; }

  /// How much of the launch is resident on one SM.
  preflight::occupancy occupancy() const noexcept { return found_.resident; }
  /// The grid, in blocks.
  dim3 grid() const noexcept { return found_.grid; }
  /// The block, in threads.
  dim3 block() const noexcept { return found_.block; }
  /// The extern shared memory of each block.
  std::size_t shared_bytes() const noexcept { return found_.shared_bytes; }
  /// The static shared memory of each block.
  std::size_t static_shared_bytes() const noexcept { return found_.static_shared_bytes; }
  /// The kernel's registers for each thread; 0 on a profile that it has no machine code for.
  int registers() const noexcept { return found_.registers; }

 private:
  friend struct detail::dry_run_access;

  detail::dry_findings found_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
