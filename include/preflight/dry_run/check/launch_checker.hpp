// Gives each site its verdict, from a launch's footprint and the memory that the launch was given.
#pragma once

#include <preflight/analysis/checks/bounds.hpp>
#include <preflight/analysis/checks/unexecuted.hpp>
#include <preflight/dry_run/check/allocations.hpp>
#include <preflight/dry_run/check/arrays.hpp>
#include <preflight/dry_run/check/filled.hpp>
#include <preflight/dry_run/check/launch.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// A refusal needs only the first violation, which costs less.
enum class wanted { first_violation, all_verdicts };

class PREFLIGHT_LOCAL checked_launch {
 public:
  cached_kernel& kernel;
  const program& code;
  const launch_to_check launch;
  const inputs_of_launch inputs{kernel.code, launch};
  const launch_arrays arrays{code, launch.described, inputs, launch.static_shared};
  std::shared_ptr<const footprint> touched;  // null if the kernel cannot be analysed
  site_verdicts verdicts;
  pointer_uses pointers;
  std::vector<witness> reads_outside_views;  // and inside their storage; one for each array
  std::vector<unfilled_buffer> unfilled;

  checked_launch(cached_kernel& its_kernel, const launch_to_check& its_launch, wanted results)
      : kernel(its_kernel),
        code(its_kernel.code.lowered),
        launch(its_launch),
        verdicts(results == wanted::all_verdicts) {
    if (!inputs.why_not) check();
  }

  // With a `reason`, the first that has it.
  const site_verdict* first_unknown(std::optional<unknown_reason> reason = {}) const {
    for (const site_verdict& each : verdicts.all()) {
      if (each.result == verdict::unknown && each.reason == reason.value_or(each.reason)) return &each;
    }
    return nullptr;
  }

  // Null unless a framework has described the array.
  const framework_array* framework_array_of(const array_id& array) const {
    const bool is_given = array.kind == base_kind::pointer || array.kind == base_kind::word;
    return launch.framework && is_given ? launch.framework->array_in(array.index, array.byte) : nullptr;
  }

  // Whether it overlaps the launch before it, and never waits for that one.
  bool misses_wait() const {
    return touched && launch.shape.overlap_previous && !code.waits_for_previous && !code.calls_unknown_code;
  }

  const thread_verdicts& threads() const {
    static constexpr thread_verdicts none{};
    return touched && touched->threads ? *touched->threads : none;
  }
  // For one of those: false if the descriptor exempts it.
  bool counts(const thread_verdict& v) const {
    return &v != &threads().races || !launch.described.allows_races;
  }

  bool is_refused() const {
    return verdicts.first_violation() || (misses_wait() && !launch.may_skip_wait) ||
           (touched && (touched->has_thread_finding || !unfilled.empty()) &&
            has(sample_result::violated, verdict::violated));
  }
  // Whether a check of threads, or of a buffer to fill, did not finish.
  bool has_unfinished_check() const { return has(sample_result::unknown, verdict::unknown); }

  // The assert of a shared_span says less than the overrun that it stands for.
  bool is_span_assert(const site_verdict& v) const {
    return v.check == check_kind::assertion &&
           starts_with(code.sites[v.at.site].detail, "static_cast<unsigned long long>(index) < size_");
  }

 private:
  bool has(sample_result of_threads, verdict of_buffers) const {
    const thread_verdicts& all = threads();
    return all.barriers.result == of_threads || all.uninitialised.result == of_threads ||
           (all.races.result == of_threads && counts(all.races)) ||
           std::any_of(unfilled.begin(), unfilled.end(),
                       [&](const unfilled_buffer& each) { return each.found.result == of_buffers; });
  }

  // The first violation is the one that a refusal names, so the most telling checks come first.
  void check() {
    touched = analysis_cache::instance().footprint_of(kernel, inputs, grouping::by_array);
    copy_violations([](const site_verdict& v) { return v.check == check_kind::cluster_rank; });
    copy_violations(
        [&](const site_verdict& v) { return v.check < check_kind::bounds && !is_span_assert(v); });
    for (const reach& each : touched->reaches) check_array(each);
    copy_violations([&](const site_verdict& v) { return is_span_assert(v); });
    copy_violations([](const site_verdict& v) { return v.check == check_kind::termination; });
    for (const site_verdict& each : touched->verdicts) {
      if (each.result == verdict::unknown) verdicts.add(each);
    }
    add_unexecuted_sites(code, *touched, verdicts);
    if (launch.described.contract) unfilled = find_unfilled_buffers(code, launch, inputs, *touched);
    pointers.in_bounds &= ~unallocated_;
    if (!touched->hides_accesses) pointers.unused = ~used_;
  }

  template <class Picks>
  void copy_violations(const Picks& picks) {
    for (const site_verdict& each : touched->verdicts) {
      if (each.result != verdict::violated || !picks(each)) continue;
      if (each.check == check_kind::assertion && has_null_placeholder()) {
        verdicts.add_unknown(each.check, unknown_reason::null_pointer, each.at.site);
      } else {
        verdicts.add(each);
      }
    }
  }

  // Whether a graph node has a null pointer. What follows from that is no error yet.
  bool has_null_placeholder() const {
    const auto has_null = [](const argument_view& given) {
      const bool may_point = given.kind == argument_kind::pointer || given.kind == argument_kind::object;
      for (unsigned at = 0; may_point && at + 8 <= given.bytes; at += 8) {
        if (given.word_at(at, 8) == 0) return true;
      }
      return false;
    };
    return launch.may_lack_pointers &&
           std::any_of(inputs.arguments, inputs.arguments + code.parameter_count, has_null);
  }

  // The reaches of an array's sites, one by one. They take a second analysis, so only a doubtful launch asks.
  std::vector<const reach*> sites_of(const array_id& array) {
    if (!by_site_) by_site_ = analysis_cache::instance().footprint_of(kernel, inputs, grouping::by_site);
    std::vector<const reach*> found;
    for (const reach& each : by_site_->reaches) {
      if (each.array.key() == array.key()) found.push_back(&each);
    }
    return found;
  }

  void check_array(const reach& r) {
    if (!r.is_possible()) return;
    const array_extent extent = arrays.extent_of(r.array);
    if (extent.argument >= 0) used_ |= bit_of(extent.argument);
    // A null pointer plus a large offset may be an address that was passed as a number.
    const wide near_null = r.array.kind == base_kind::absolute ? 65536 : likely_addresses.low;
    if (const auto sure = r.sure_ends();
        sure && extent.has_address && extent.address == 0 && magnitude(sure->low.begin) < near_null) {
      if (has_null_placeholder()) return add_unbounded_sites(r, unknown_reason::null_pointer, verdicts);
      return check_bounds(r, {{near_null, unbounded}, {unbounded, -unbounded}, true}, check_kind::not_null);
    }
    if (extent.is_sized()) {
      check_bounds(r, extent.bounds(), check_kind::bounds);
      if (extent.has_address && launch.on_gpu && verdicts.is_exhaustive() &&
          !is_pretended_address(extent.address))
        check_buffer_is_live(r, extent);
    } else if (const framework_array* const given = framework_array_of(r.array)) {
      check_framework_array(r, extent, *given);
    } else if (extent.has_address && launch.on_gpu) {
      check_allocations(r, extent);
    } else {
      add_unbounded_sites(r, unknown_reason::length, verdicts);
    }
  }

  void check_bounds(const reach& r, const array_bounds& bounds, check_kind check) {
    if (!add_bounds_violations(r, bounds, check, verdicts)) return add_unproved_sites(r, bounds, verdicts);
    if (!verdicts.is_exhaustive() || r.sites.size() == 1) return;
    for (const reach* each : sites_of(r.array)) {
      if (!add_bounds_violations(*each, bounds, check, verdicts)) add_unproved_sites(*each, bounds, verdicts);
    }
  }

  // A buffer's length is the user's claim. The pointer check refuses one that is freed or too long, and no
  // access may count as proved by it.
  void check_buffer_is_live(const reach& r, const array_extent& extent) {
    const allocation_check memory(launch, kernel, inputs, extent.address);
    const allocated_range own = memory.around(extent.start);
    if (own.end != 0) {
      add_unproved_sites(r, {{-unbounded, unbounded}, memory.bounds_of(own, r.possible).safe, true},
                         verdicts);
    } else if (memory.is_invalid(extent.start)) {
      add_unbounded_sites(r, unknown_reason::allocation, verdicts);
    }
  }

  // Every access must stay in the array's storage, and a write in its view too.
  void check_framework_array(const reach& r, const array_extent& extent, const framework_array& given) {
    const allocation_check memory(launch, kernel, inputs, extent.address);
    const interval view = memory.offsets_of(given.view);
    const allocated_range home =
        given.storage ? allocated_range{*given.storage, false} : memory.around(view.low);
    if (home.end == 0) return check_allocations(r, extent);
    if (r.possible.is_within(view) && view.is_within(memory.offsets_of(home))) return;
    array_bounds for_reads = memory.bounds_of(home, r.possible);
    const bool is_storage_known = given.storage || !memory.is_whole_pool(home);
    if (!is_storage_known) for_reads.safe = view;
    const interval writable = intersection(view, for_reads.allowed);
    const array_bounds for_writes{writable, writable};
    const auto bounds_at = [&](std::uint32_t site) {
      return code.sites[site].kind == site_kind::read ? for_reads : for_writes;
    };

    // Returns whether either end of the reach lies outside the view.
    const auto check_ends = [&](const reach& touched_part) {
      bool leaves_view = false;
      for (const bool is_low : {true, false}) {
        const std::optional<witness>& end = is_low ? touched_part.lowest : touched_part.highest;
        const auto leaves = [&](const interval& range) {
          return is_low ? end->begin < range.low : end->end > range.high;
        };
        if (!end || !leaves(writable)) continue;
        leaves_view = true;
        if (leaves(bounds_at(end->site).allowed)) {
          verdicts.add_violation(check_kind::bounds, *end, bounds_at(end->site));
        } else if (reads_outside_views.empty() || reads_outside_views.back().array.key() != r.array.key()) {
          reads_outside_views.push_back(*end);
        }
      }
      return leaves_view;
    };
    const bool needs_each_site = check_ends(r) && r.sites.size() > 1;
    for (const reach* part : needs_each_site ? sites_of(r.array) : std::vector{&r}) {
      if (needs_each_site) check_ends(*part);
      for (const site_range& each : part->sites) {
        add_if_unproved(each, r.array, bounds_at(each.site),
                        is_storage_known ? unknown_reason::allocation : unknown_reason::pool, verdicts);
      }
    }
  }

  // For a pointer of unknown length.
  void check_allocations(const reach& r, const array_extent& extent) {
    const allocation_check memory(launch, kernel, inputs, extent.address);
    const unsigned long long bit = r.array.kind == base_kind::pointer ? bit_of(extent.argument) : 0;
    const std::optional<reach::ends> sure = r.sure_ends();
    if (!sure) {
      // An offset that has all 64 bits of some data may lead anywhere.
      if (bit != 0 && (r.possible.high >= likely_addresses.high || memory.is_just_before_allocation()))
        pointers.in_bounds |= bit;
      if (verdicts.is_exhaustive()) prove_within(r, memory, memory.around(0));
      return;
    }
    pointers.in_bounds |= bit;
    if (const allocated_range home = memory.holding(sure->low, sure->high); home.end != 0) {
      if (verdicts.is_exhaustive())
        prove_within(r, memory, memory.may_belong_to(home) ? home : allocated_range{});
    } else if (!check_each_site(r, memory) && memory.around(sure->low.begin).end == 0 &&
               memory.around(sure->high.begin).end == 0) {
      unallocated_ |= bit;
    }
  }

  void prove_within(const reach& r, const allocation_check& memory, const allocated_range& home) {
    if (home.end == 0) return add_unbounded_sites(r, unknown_reason::allocation, verdicts);
    if (memory.is_whole_pool(home)) return add_unbounded_sites(r, unknown_reason::pool, verdicts);
    add_unproved_sites(r, memory.bounds_of(home, r.possible), verdicts);
  }

  // For accesses that no one allocation holds. Returns whether each site's lie in some allocation.
  bool check_each_site(const reach& r, const allocation_check& memory) {
    const std::vector<const reach*> sites = sites_of(r.array);
    const allocated_range own = memory.around(0);
    const bool fills_own = std::any_of(sites.begin(), sites.end(), [&](const reach* each) {
      return each->highest && each->highest->end == memory.offsets_of(own).high;
    });
    std::vector<site_verdict> violations;
    bool is_all_allocated = true;
    for (const reach* each : sites) {
      const std::optional<reach::ends> sure = each->sure_ends();
      const allocated_range home = sure ? memory.holding(sure->low, sure->high) : own;
      if (verdicts.is_exhaustive())
        prove_within(*each, memory, home.begin == own.begin ? own : allocated_range{});
      if (!sure) continue;
      if (const auto found = memory.find_violation(sure->low, sure->high, fills_own))
        violations.push_back(*found);
      is_all_allocated = is_all_allocated && home.end != 0;
    }
    // The one that goes furthest tells how much memory the launch needs.
    const auto furthest =
        std::max_element(violations.begin(), violations.end(),
                         [](const site_verdict& a, const site_verdict& b) { return a.at.end < b.at.end; });
    if (furthest != violations.end()) verdicts.add(*furthest);
    for (const site_verdict& each : violations) verdicts.add(each);
    return is_all_allocated;
  }

  std::shared_ptr<const footprint> by_site_;
  unsigned long long unallocated_ = 0;  // this and the next have a bit for each argument
  unsigned long long used_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
