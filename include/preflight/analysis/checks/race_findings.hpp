// The races that a simulation has seen. One with a load counts only once a second run shows that the loaded
// value is not dropped, as it is by the spare threads of a small Triton kernel.
#pragma once

#include <preflight/analysis/simulation/lanes.hpp>
#include <preflight/analysis/thread_verdicts.hpp>

#include <array>
#include <map>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

using block_index_3d = std::array<unsigned, 3>;
inline block_index_3d block_of(const witness& w) { return {w.block[0], w.block[1], w.block[2]}; }

// The widest is reported, since a barrier would not mend it.
enum class race_scope : std::uint8_t { blocks, warps, lanes, none };

struct seen_race {
  thread_verdict verdict{};
  race_scope scope = race_scope::none;
  std::uint64_t address = 0;  // of the verdict's bytes
  int writer = 0;             // the rank in its block of the second witness
  bool is_load = false;       // the first is one
};

class race_findings {
 public:
  bool has_loads() const { return !loads_.empty(); }
  bool is_full() const { return loads_.size() >= max_loads; }
  // Whether no race that is left could be a better one to report.
  bool is_settled() const {
    return best_.scope <= widest_load_ && (best_.is_load || best_.scope < widest_load_);
  }
  const thread_verdict& best() const { return best_.verdict; }

  // False for a race that would make no difference, so that the caller need not describe it.
  bool wants(race_scope scope, bool is_load, const block_index_3d& block, std::uint64_t address,
             std::uint32_t site) const {
    if (!is_load) return scope < best_.scope;
    const auto known = loads_.find({block, address, site});
    return scope <= best_.scope &&
           (known != loads_.end() ? scope < known->second.scope : !is_full() || scope < widest_load_);
  }

  void add(const seen_race& race) {
    if (!wants(race.scope, race.is_load, block_of(race.verdict.first), race.address, race.verdict.first.site))
      return;
    if (!race.is_load) {
      best_ = race;
      return;
    }
    loads_[{block_of(race.verdict.first), race.address, race.verdict.first.site}] = race;
    widest_load_ = std::min(widest_load_, race.scope);
  }

  // The advice differs if the thread that loaded the bytes goes on to write them.
  void note_write(const witness& by, std::uint64_t address) {
    for (auto each = loads_.lower_bound({block_of(by), address, 0});
         each != loads_.end() && each->second.address == address; ++each) {
      thread_verdict& found = each->second.verdict;
      if (block_of(found.first) == block_of(by) && std::equal(by.thread, by.thread + 3, found.first.thread) &&
          found.mistake == thread_mistake::race)
        found.mistake = thread_mistake::lost_update;
    }
  }

  // Those to run again, the widest races first.
  std::vector<block_index_3d> blocks_with_loads() const {
    std::vector<block_index_3d> all;
    for (const race_scope scope : {race_scope::blocks, race_scope::warps, race_scope::lanes}) {
      for (const auto& [key, race] : loads_) {
        if (race.scope == scope && std::count(all.begin(), all.end(), std::get<0>(key)) == 0)
          all.push_back(std::get<0>(key));
      }
    }
    return all;
  }

  // In the second run: the race that a thread's load is part of, or null.
  const seen_race* race_of(const block_index_3d& block, int thread, std::uint32_t site, std::uint64_t address,
                           int bytes) const {
    for (auto each = loads_.lower_bound({block, address - 7, 0});
         each != loads_.end() && std::get<0>(each->first) == block && each->second.address < address + bytes;
         ++each) {
      const seen_race& race = each->second;
      const witness& read = race.verdict.first;
      const bool is_ordered =
          race.scope == race_scope::warps ? thread / warp_size == race.writer / warp_size
          : race.scope == race_scope::lanes
              ? thread == race.writer && race.verdict.mistake != thread_mistake::unfinished_copy
              : false;
      if (read.site == site && race.address + (read.end - read.begin) > address && !is_ordered) return &race;
    }
    return nullptr;
  }

  // This thread's value from such a load may be used.
  void confirm(const seen_race& race, const witness& reader) {
    if (race.scope > best_.scope || (race.scope == best_.scope && best_.is_load)) return;
    best_ = race;
    std::copy_n(reader.thread, 3, best_.verdict.first.thread);
  }

 private:
  static constexpr std::size_t max_loads = 2048;

  seen_race best_;
  std::map<std::tuple<block_index_3d, std::uint64_t, std::uint32_t>, seen_race> loads_;
  race_scope widest_load_ = race_scope::none;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
