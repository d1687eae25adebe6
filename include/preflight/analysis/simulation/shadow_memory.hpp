// For each cell of memory, its simulated value and who last touched it.
#pragma once

#include <preflight/analysis/simulation/happens_before.hpp>

#include <memory>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// Of 1, 2 or 4 bytes, as simulated_array::cell_bytes says.
struct shadow_cell {
  access_stamp write;
  access_stamp reads[2];  // by two threads, if there are as many. A write that changes nothing counts as one
  access_stamp updates[2];  // the same for atomics
  std::uint32_t value;
  lane_mask rewriting_warps;  // those that have stored the same value since `write`
  origin_id origin;
  bool has_value : 1;
  bool is_known : 1;
  bool is_vague : 1;
  bool is_copied : 1;         // by an asynchronous copy
  bool may_be_unwritten : 1;  // data decides whether any of its writes is made
};

// Pages of cells, which start as zeros, in a hash table.
class shadow_memory {
 public:
  long long pages_made = 0;

  // `index` counts cells, and `space` tells apart the memories that they are counted in.
  shadow_cell& at(std::uint32_t space, std::uint64_t index) {
    const key wanted{index / page_cells, space};
    if (!last_.cells || !(last_.where == wanted)) last_ = find(wanted);
    return last_.cells[index % page_cells];
  }

  void clear() {
    std::fill(table_.begin(), table_.end(), entry{});
    last_ = {};
    used_ = 0;
  }

 private:
  static constexpr std::size_t page_cells = 8;
  static constexpr std::size_t chunk_pages = 128;

  struct key {
    std::uint64_t page = 0;
    std::uint32_t space = 0;
    bool operator==(const key& other) const { return page == other.page && space == other.space; }
  };
  struct entry {
    key where;
    shadow_cell* cells = nullptr;
  };

  entry& place_of(const key& wanted) {
    for (std::size_t place = (wanted.page + (std::uint64_t{wanted.space} << 24)) * 0x9E3779B97F4A7C15 >> 40;;
         ++place) {
      entry& each = table_[place & (table_.size() - 1)];
      if (!each.cells || each.where == wanted) return each;
    }
  }

  entry find(const key& wanted) {
    if (2 * used_ >= table_.size()) {
      for (const entry& each :
           std::exchange(table_, std::vector<entry>(std::max<std::size_t>(4 * table_.size(), 256)))) {
        if (each.cells) place_of(each.where) = each;
      }
    }
    entry& found = place_of(wanted);
    if (found.cells) return found;
    if (used_ == chunks_.size() * chunk_pages)
      chunks_.emplace_back(new shadow_cell[chunk_pages * page_cells]);
    found = {wanted, &chunks_[used_ / chunk_pages][used_ % chunk_pages * page_cells]};
    std::fill_n(found.cells, page_cells, shadow_cell{});
    ++used_;
    ++pages_made;
    return found;
  }

  std::vector<entry> table_;
  std::vector<std::unique_ptr<shadow_cell[]>> chunks_;
  std::size_t used_ = 0;
  entry last_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
