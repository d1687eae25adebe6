// Finds a grid that stops short of the kernel's own bound: more blocks would pass its test, and write more.
#pragma once

#include <preflight/analysis/analyser.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

struct short_grid {
  array_id array;
  int axis;
  unsigned needed_blocks;  // along that axis
  interval unwritten;      // from the first such byte to the end of what the whole grid would write
  interval written;        // encloses what the launch itself writes
  bool is_solid;           // none of those bytes is written
};

class short_grid_finder {
 public:
  short_grid_finder(const program& code, const launch_inputs& launch, const footprint& found)
      : code_(code), launch_(launch), found_(found) {}

  std::vector<short_grid> find() const {
    std::vector<short_grid> all;
    for (int axis = 0; axis < 3 && code_.simulated && found_.sees_all_writes(code_); ++axis) {
      if (!code_.simulated->reads_block_index[axis]) continue;
      // Two more blocks settle the usual cases. Far more could overflow an index, and so seem to pass the
      // test.
      const wide blocks = launch_.grid[axis];
      const wide threads = wide{launch_.block[0]} * launch_.block[1] * launch_.block[2];
      const wide most =
          std::min(std::max(4 * blocks, pow2(24) / threads), axis == 0 ? pow2(31) - 1 : pow2(16) - 1);
      if (!try_length(axis, blocks + 2, all) && most > blocks + 2) try_length(axis, most, all);
    }
    return all;
  }

 private:
  launch_inputs with_length(int axis, wide blocks) const {
    launch_inputs longer = launch_;
    longer.grid[axis] = static_cast<unsigned>(blocks);
    return longer;
  }

  // False if the last of that many blocks still writes some array.
  bool try_length(int axis, wide blocks, std::vector<short_grid>& all) const {
    const launch_inputs longer = with_length(axis, blocks);
    analyser executed(code_, longer);
    const footprint there = executed.execute(found_.widened_loops);
    // A scalar that the launch itself does not read is in no key of a cache.
    if (there.hides_accesses ||
        !std::all_of(there.reads.begin(), there.reads.end(),
                     [&](const argument_read& each) { return is_among(each, found_.reads); }))
      return true;
    bool is_bounded = true;
    for (const argument_range& each : found_.argument_ranges) {
      const auto is_found = [&](const short_grid& known) { return known.array.key() == each.array.key(); };
      if (!each.is_written || std::any_of(all.begin(), all.end(), is_found)) continue;
      const wide needed = executed.blocks_that_write(each.array, axis);
      is_bounded &= needed < blocks;
      if (needed > launch_.grid[axis] && needed < blocks) add_unwritten(each.array, axis, needed, all);
    }
    return is_bounded;
  }

  void add_unwritten(const array_id& array, int axis, wide needed, std::vector<short_grid>& all) const {
    const auto writes_of = [&](const launch_inputs& launch) {
      analyser executed(code_, launch);
      return executed.execute(found_.widened_loops).hides_accesses ? std::nullopt
                                                                   : std::optional(executed.writes_to(array));
    };
    const std::optional<written_bytes> own = writes_of(launch_);
    const std::optional<written_bytes> whole = writes_of(with_length(axis, needed));
    const std::optional<wide> first =
        own && whole ? gap_finder(whole->surely, own->possibly).gap : std::nullopt;
    if (!own || !whole || !first) return;
    const wide end = hull_of(whole->surely).high;
    const interval written = hull_of(own->possibly);
    if (written.is_empty()) return;
    const gap_finder hole({{*first, end - *first}}, whole->surely);
    const bool is_solid = !hole.gap && hole.is_finished && written.high <= *first;
    all.push_back({array, axis, static_cast<unsigned>(needed), {*first, end}, written, is_solid});
  }

  const program& code_;
  const launch_inputs& launch_;
  const footprint& found_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
