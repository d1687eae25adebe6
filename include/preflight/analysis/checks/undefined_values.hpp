// Follows the values that come from unwritten shared memory, from missing lanes and from loads that race.
// Only a use of one is a mistake.
#pragma once

#include <preflight/analysis/checks/races.hpp>
#include <preflight/analysis/simulation/warp.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class undefined_values {
 public:
  explicit undefined_values(sample& run) : run_(run) {}

  // 0 if there are too many.
  origin_id add_unwritten_read(std::uint32_t site, int warp, int lane, const location& place, int bytes,
                               bool may_be_padding) {
    return add({thread_mistake::unwritten_read, site, warp, lane, place, bytes}, may_be_padding);
  }
  origin_id add_missing_lane(std::uint32_t site, const warp& own, int lane, int missing) {
    const thread_mistake mistake = !has_lane(own.existing, missing) ? thread_mistake::missing_lane
                                   : !has_lane(own.alive, missing)  ? thread_mistake::exited_lane
                                                                    : thread_mistake::absent_lane;
    return add({mistake, site, own.index, lane, {}, missing});
  }

  // For the second run. 0 unless the load races.
  origin_id add_if_racing(const cell_access& now, std::uint32_t site) {
    const seen_race* const race = run_.races.race_of(run_.blocks.back(), now.warp * warp_size + now.lane,
                                                     site, run_.memory.address_of(now.place), now.bytes);
    run_.work += 20;
    return race ? add({thread_mistake::race, site, now.warp, now.lane, {}, 0, race}) : 0;
  }

  // `lanes` use the operand, and `sure` do so whatever the data.
  void use(const lane_operand& operand, lane_mask lanes, lane_mask sure, int warp, value_use how,
           std::uint32_t site) {
    for_each_lane(operand.undefined & lanes, [&](int lane) {
      const origin& from = origins_[index_of_origin(operand.origins[lane])];
      if (may_be_padding(operand.origins[lane]) && how == value_use::store) return;
      if (from.race) {
        run_.races.confirm(*from.race, run_.thread_at(from.site, from.warp, from.lane));
        run_.is_stopped |= run_.races.is_settled();
        return;
      }
      if (!has_lane(sure, lane)) return note_unknown(from);
      const bool is_read = from.mistake == thread_mistake::unwritten_read;
      if (is_read && has_finding_in(from.place.array)) return;
      const witness by = run_.thread_at(from.site, from.warp, from.lane);
      thread_verdict found =
          violated_by(from.mistake, is_read ? run_.with_bytes(by, from.place, from.number) : by,
                      run_.thread_at(site, warp, lane));
      found.use = how;
      found.needed = from.number;
      if (!is_read) return run_.verdicts.barriers.add(found);
      unwritten_reads_.push_back({from.place.array, found});
    });
  }

  // For an operand of which data decides whether it is used.
  void may_use(const lane_operand& operand, lane_mask lanes) {
    use(operand, lanes, 0, 0, value_use::store, no_site);
  }

  // A read that races with a write is not known to come before it.
  void finish_block(const race_detector& races) {
    for (const auto& [array, found] : unwritten_reads_) {
      const witness& read = found.first;
      races.has_conflict(array)
          ? run_.verdicts.uninitialised.add_unknown(unknown_reason::ordering, read.site, read.array)
          : run_.verdicts.uninitialised.add(found);
    }
    origins_.clear();
    unwritten_reads_.clear();
  }

 private:
  struct origin {
    thread_mistake mistake;
    std::uint32_t site;
    int warp;
    int lane;
    location place;
    int number;  // of bytes, or of the missing lane
    const seen_race* race = nullptr;
  };

  struct unwritten_read {
    int array;
    thread_verdict found;
  };

  bool has_finding_in(int array) const {
    return std::any_of(unwritten_reads_.begin(), unwritten_reads_.end(),
                       [&](const unwritten_read& each) { return each.array == array; });
  }

  origin_id add(const origin& added, bool may_be_padding = false) {
    if (run_.follows_loads && !added.race) return 0;
    if (origins_.size() == max_origins) {
      note_unknown(added, unknown_reason::budget);
      return 0;
    }
    origins_.push_back(added);
    run_.work += 10;
    return origin_id_of(origins_.size() - 1, may_be_padding);
  }

  void note_unknown(const origin& from, unknown_reason why = unknown_reason::data) {
    if (from.mistake != thread_mistake::unwritten_read)
      return run_.verdicts.barriers.add_unknown(why, from.site);
    run_.verdicts.uninitialised.add_unknown(why, from.site, run_.memory.arrays[from.place.array].id);
  }

  sample& run_;
  std::vector<origin> origins_;
  std::vector<unwritten_read> unwritten_reads_;  // the first in each array
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
