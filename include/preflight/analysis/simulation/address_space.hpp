// Gives each variable an address, and finds the array that an address lies in.
#pragma once

#include <preflight/analysis/execution/private_memory.hpp>
#include <preflight/analysis/overlaps.hpp>
#include <preflight/analysis/simulation/lanes.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

struct simulated_array {
  array_id id;
  state_space space = state_space::global;
  std::uint64_t base = 0;
  interval offsets{0, 0};   // from its first byte to its end
  int group = 0;            // arrays that overlap have the same
  int cell_bytes = 4;       // no write to it is narrower
  bool is_written = false;  // by the launch, or through one that overlaps it

  bool is_private() const { return space == state_space::local || space == state_space::parameter; }
};

// An array that a site may touch, by the symbolic execution.
struct site_target {
  int array;
  array_id named;  // it may be a shared_span, which is a part of that array
  interval bytes;
};

struct location {
  int array = -1;  // -1 if it is in none
  std::int64_t offset = 0;
  int rank = -1;  // of the block whose shared memory it is, if the address names one
};

class address_space {
 public:
  static constexpr std::uint64_t shared_window = std::uint64_t{1} << 61;
  static constexpr int rank_shift = 24;

  // The variables come first, in their order. Then comes what loaded pointers lead to.
  std::vector<simulated_array> arrays;
  std::vector<int> shared_arrays;

  address_space(const program& code, const launch_inputs& launch, const footprint& found,
                const std::vector<overlap>& overlaps)
      : code_(code), first_target_(code.sites.size() + 1) {
    place_variables(launch);
    arrays.push_back({{}, state_space::global, 0, {0, 0}, elsewhere()});
    std::vector<std::pair<std::uint32_t, site_target>> by_site;
    std::vector<int> of_reach;
    for (const reach& each : found.reaches) {
      of_reach.push_back(array_for(each, launch));
      for (const site_range& range : each.sites) {
        if (!range.bytes.is_empty()) add_targets(by_site, range, of_reach.back(), each.array);
      }
    }
    for (std::uint32_t i = 0; i < code.sites.size(); ++i) {
      const int variable = std::max(code.sites[i].fixed_variable, found.private_variables[i]);
      if (variable >= 0) by_site.push_back({i, {variable, arrays[variable].id, arrays[variable].offsets}});
      // The symbolic execution may have missed the site.
      if (code.sites[i].is_access() && code.sites[i].is_modelled &&
          found.first_incomplete_block != no_block && code.sites[i].fixed_variable < 0)
        unseen_.push_back(i);
    }
    add_unseen(by_site);
    for (const auto& [site, target] : by_site) ++first_target_[site];
    std::partial_sum(first_target_.begin(), first_target_.end(), first_target_.begin());
    targets_.resize(by_site.size());
    for (const auto& [site, target] : by_site) {
      targets_[--first_target_[site]] = target;
      if (code.sites[site].kind == site_kind::read) continue;
      arrays[target.array].is_written = true;
      arrays[target.array].cell_bytes = std::min(arrays[target.array].cell_bytes, code.sites[site].alignment);
    }
    for (const overlap& each : overlaps)
      join(arrays[of_reach[each.first]].group, arrays[of_reach[each.second]].group);
  }

  int elsewhere() const { return static_cast<int>(code_.variables.size()); }
  std::uint64_t address_of(const location& place) const { return arrays[place.array].base + place.offset; }
  bool fits() const { return shared_end_ >> rank_shift == 0; }

  struct target_range {
    const site_target* first;
    const site_target* last;
    const site_target* begin() const { return first; }
    const site_target* end() const { return last; }
    std::ptrdiff_t size() const { return last - first; }
  };
  target_range targets_of(std::uint32_t site) const {
    return {targets_.data() + first_target_[site], targets_.data() + first_target_[site + 1]};
  }

  // Generic for an address that is in no variable and not in shared memory.
  state_space space_of(std::uint64_t address) const {
    const std::uint64_t variable = (address - variable_region) >> variable_shift;
    return address >> 32 == shared_window >> 32 ? state_space::shared
           : variable < code_.variables.size()  ? arrays[variable].space
                                                : state_space::generic;
  }

  // `address` is generic. All of `bytes` lie in the array.
  location locate(std::uint32_t site, std::uint64_t address, std::int64_t bytes) const {
    const auto in = [&](int array, std::uint64_t at) {
      const auto offset = static_cast<std::int64_t>(at - arrays[array].base);
      return location{interval{offset, wide{offset} + bytes}.is_within(arrays[array].offsets) ? array : -1,
                      offset};
    };
    if (address >> 32 == shared_window >> 32) {
      for (const int each : shared_arrays) {
        location found = in(each, address % (1 << rank_shift));
        found.rank = static_cast<int>(address >> rank_shift & 255) - 1;
        if (found.array >= 0) return found;
      }
      return {};
    }
    if (const std::uint64_t variable = (address - variable_region) >> variable_shift;
        variable < code_.variables.size())
      return in(static_cast<int>(variable), address);
    if (site == no_site) return {};
    for (const site_target& each : targets_of(site)) {
      if (const location found = in(each.array, address); found.array >= 0 && each.bytes.has(found.offset))
        return found;
    }
    return {};
  }

 private:
  static constexpr std::uint64_t variable_region = std::uint64_t{1} << 60;
  static constexpr int variable_shift = 38;
  using target_list = std::vector<std::pair<std::uint32_t, site_target>>;

  // Extern shared memory comes first, so that it has the alignment that it has on the GPU.
  void place_variables(const launch_inputs& launch) {
    const bool is_placed = launch.extern_start >= 0;
    const std::uint64_t extern_base =
        window_alignment + (is_placed ? launch.extern_start % window_alignment : 0);
    shared_end_ = extern_base + launch.shared_bytes;
    arrays.reserve(code_.variables.size() + 8);
    for (const variable& each : code_.variables) {
      const auto index = static_cast<int>(arrays.size());
      simulated_array& added = arrays.emplace_back();
      added = {{each.is_extern_shared ? base_kind::extern_shared : base_kind::variable, index},
               each.space,
               variable_region + (static_cast<std::uint64_t>(index) << variable_shift) + each.frame_offset,
               {0, each.bytes != 0 ? each.bytes : pow2(variable_shift - 1)},
               index};
      if (each.is_extern_shared) {
        added.base = extern_base;
        added.offsets.high = launch.shared_bytes;
        if (extern_array_ < 0) shared_arrays.push_back(extern_array_ = index);
      } else if (each.space == state_space::shared) {
        const wide alignment = std::max(each.alignment, 16LL);
        added.base = static_cast<std::uint64_t>(ceiling_divide(shared_end_, alignment) * alignment);
        added.offsets.high = each.bytes;
        shared_end_ = added.base + each.bytes;
        shared_arrays.push_back(index);
      }
    }
  }

  // -1 for shared memory whose array is not known.
  int array_for(const reach& touched, const launch_inputs& launch) {
    const array_id& id = touched.array;
    if (id.kind == base_kind::extern_shared || id.kind == base_kind::span) return extern_array_;
    if (!id.is_argument())
      return id.kind == base_kind::variable ? id.index : id.kind == base_kind::window ? -1 : elsewhere();
    const auto index = static_cast<int>(arrays.size());
    arrays.push_back({id, state_space::global, pointer_of(launch, id), touched.possible, index});
    return index;
  }

  void add_targets(target_list& by_site, const site_range& range, int array, const array_id& named) {
    if (array >= 0) by_site.push_back({range.site, {array, named, range.bytes}});
    const bool may_be_shared =
        array < 0 || (array == elsewhere() && code_.sites[range.site].space == state_space::generic);
    for (std::size_t i = 0; may_be_shared && i < shared_arrays.size(); ++i) {
      const simulated_array& each = arrays[shared_arrays[i]];
      by_site.push_back({range.site, {shared_arrays[i], each.id, each.offsets}});
    }
  }

  void add_unseen(target_list& by_site) {
    for (const std::uint32_t site : unseen_)
      add_targets(by_site, {site, {-unbounded, unbounded}},
                  code_.sites[site].space == state_space::shared ? -1 : elsewhere(), {});
  }

  void join(int kept, int merged) {
    int cell_bytes = 4;
    for (simulated_array& each : arrays) {
      if (each.group == merged) each.group = kept;
      if (each.group == kept) cell_bytes = std::min(cell_bytes, each.cell_bytes);
    }
    for (simulated_array& each : arrays) {
      if (each.group != kept) continue;
      each.is_written = true;
      each.cell_bytes = cell_bytes;
    }
  }

  const program& code_;
  std::vector<std::uint32_t> first_target_;  // by site
  std::vector<site_target> targets_;
  std::vector<std::uint32_t> unseen_;
  int extern_array_ = -1;
  std::uint64_t shared_end_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
