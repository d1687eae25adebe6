// Asks for a guard on each access that a launch's verdicts leave open, and decides what it is held against.
#pragma once

#include <preflight/dry_run/guards/limits.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// The last two test the rewrite: one guards what is proved too, and one ignores the dry run.
enum class guard_scope { unproved, all_sites, without_analysis };

// Until `settle`, a guard names every array that it may be counted from.
class PREFLIGHT_LOCAL request_builder {
 public:
  guard::guard_request request;
  std::vector<bool> is_guarded;  // by site
  bool is_complete = true;       // every access that no site stands for has a guard

  request_builder(const checked_launch& checked, const guard_cache& cache, guard_scope scope)
      : checked_(checked), code_(checked.code), source_(*cache.source), values_(*cache.values) {
    request.is_for_graph = checked.launch.on_gpu && checked.launch.on_gpu->is_for_graph;
    if (checked.touched && scope != guard_scope::without_analysis) {
      guard_sites(scope == guard_scope::all_sites);
      return;
    }
    guard_function(guard::in_kernel, 0);
    for (std::size_t i = 0; i < source_.functions[0].statements().size(); ++i)
      request.calls[{guard::in_kernel, i}] = guard::any_path;
    guard_callees();
    is_guarded.assign(code_.sites.size(), is_complete);
  }

  std::vector<guard::root> pointers() const {
    std::vector<guard::root> all;
    for (const guard::array_ref& each : request.arrays) {
      if (each.is_argument()) all.push_back(each.origin);
    }
    return all;
  }

  // `kinds` has a bound_kind for each of pointers(). `far_scalars` are as in provenance::scalars: those that
  // are large enough to be the distance to another allocation.
  void settle(const std::string& kinds, std::uint64_t far_scalars) {
    std::vector<bound_kind> kind_of;
    kind_of.reserve(request.arrays.size());
    auto next = kinds.begin();
    for (const guard::array_ref& each : request.arrays)
      kind_of.push_back(each.is_argument() ? static_cast<bound_kind>(*next++) : bound_kind::exact);
    for (auto& [id, spec] : request.guards) {
      const offset_facts& offset = offsets_[id];
      const bool may_be_far = (offset.scalars & far_scalars) != 0 ||
                              (offset.has_loaded_word && (!offset.is_narrow || far_scalars != 0));
      for (const int each : spec.arrays) {
        spec.may_be_anywhere |= kind_of[each] == bound_kind::allocation
                                    ? may_be_far || strays_.count(each) != 0
                                    : kind_of[each] != bound_kind::exact;
      }
      const auto is_no_guess = [&](int each) {
        return !request.arrays[each].is_argument() || kind_of[each] == bound_kind::none;
      };
      if (spec.may_be_anywhere)
        spec.arrays.erase(std::remove_if(spec.arrays.begin(), spec.arrays.end(), is_no_guess),
                          spec.arrays.end());
    }
  }

 private:
  struct offset_facts {
    std::uint64_t scalars = 0;
    bool has_loaded_word = false;
    bool is_narrow = false;  // the dry run has bounded it far below the distance between allocations
  };

  // What the dry run has seen of a site.
  struct site_facts {
    std::vector<array_id> arrays;
    interval bytes{unbounded, -unbounded};
    bool has_doubtful_operand = false;
  };

  int function_of(int path) const { return path < 0 ? 0 : functions_[path]; }

  void guard_sites(bool all) {
    const footprint& touched = *checked_.touched;
    for (const code_location& call : code_.inlined_calls)
      functions_.push_back(source_.functions[function_of(call.caller)].targets[call.statement]);
    std::vector<site_facts> seen(code_.sites.size());
    for (const reach& each : touched.reaches) {
      for (const site_range& range : each.sites) {
        seen[range.site].arrays.push_back(each.array);
        seen[range.site].bytes = hull(seen[range.site].bytes, range.bytes);
      }
    }
    for (const site_verdict& each : touched.verdicts) seen[each.at.site].has_doubtful_operand = true;
    is_guarded.resize(code_.sites.size());
    bool has_opaque_call = false;
    int number = 0;
    for (std::uint32_t i = 0; i < code_.sites.size(); ++i) {
      const site& place = code_.sites[i];
      const code_location& at = place.location;
      const bool is_same_statement = i > 0 && code_.sites[i - 1].location.statement == at.statement &&
                                     code_.sites[i - 1].location.caller == at.caller;
      if (!is_same_statement) number = 0;
      // A loop or a branch is unknown only for the accesses in it, which have verdicts of their own.
      is_guarded[i] = !place.is_access();
      if (!place.is_access()) continue;
      const guard::access_id id{at.caller, function_of(at.caller), at.statement, number++};
      const site_verdict* const found = checked_.verdicts.find(i);
      if (!found && !all) continue;
      if (place.kind == site_kind::call) {
        request.calls[{at.caller, at.statement}] = guard::any_path;
        has_opaque_call = true;
      } else {
        if (const int variable = touched.private_variables[i]; variable >= 0)
          seen[i].arrays.push_back({base_kind::variable, variable});
        seen[i].has_doubtful_operand |= all || touched.first_incomplete_block != no_block;
        is_guarded[i] = add_guard(id, &seen[i]);
        if (found && found->reason == unknown_reason::allocation) mark_strays(id);
      }
      for (int path = at.caller; path >= 0; path = code_.inlined_calls[path].caller)
        request.calls[{code_.inlined_calls[path].caller, code_.inlined_calls[path].statement}] = path;
    }
    if (has_opaque_call) guard_callees();
    for (std::size_t i = 0; i < code_.sites.size(); ++i) {
      if (code_.sites[i].kind == site_kind::call) is_guarded[i] = is_complete;
    }
  }

  // The dry run has seen the pointer lead out of its allocation, and has let that pass.
  void mark_strays(const guard::access_id& id) {
    if (const auto spec = request.guards.find(id); spec != request.guards.end())
      strays_.insert(spec->second.arrays.begin(), spec->second.arrays.end());
  }

  void guard_callees() {
    for (std::size_t i = 1; i < source_.functions.size(); ++i)
      guard_function(guard::any_path, static_cast<int>(i));
  }

  void guard_function(int path, int function) {
    for (int i = 0; i < static_cast<int>(source_.functions[function].statements().size()); ++i) {
      const auto count = static_cast<int>(guard::accesses_of(source_, function, i).size());
      for (int number = 0; number < count; ++number)
        is_complete &= add_guard({path, function, i, number}, nullptr);
    }
  }

  // Nothing for an array that no guard can locate.
  std::optional<guard::array_ref> array_named(const array_id& array, int in_function) const {
    if (array.is_argument()) return guard::array_ref{{guard::none, array.index, array.byte}};
    if (array.kind == base_kind::absolute || array.kind == base_kind::window) return {};
    const bool is_span = array.kind == base_kind::span;
    const variable& v = code_.variables[is_span ? array.byte : array.index];
    const int owner = function_of(v.caller);
    const int symbol = source_.variable_named(owner, v.name);
    if (symbol == guard::none || (v.space == state_space::parameter && v.argument < 0) ||
        (v.is_private() && owner != in_function && source_.functions[owner].is_recursive))
      return {};
    return guard::array_ref{{symbol, guard::none, v.frame_offset}, is_span ? array.index : guard::none};
  }

  bool may_be_in(const guard::array_ref& array, state_space space) const {
    const state_space own =
        array.is_argument() ? state_space::global : source_.symbols[array.origin.variable].space();
    return space == state_space::generic ||
           own == (space == state_space::constant ? state_space::global : space);
  }

  // The dry run sees through memory and tells calls apart, so its arrays come first.
  void find_arrays(const guard::access_id& id, const guard::access& made, const guard::provenance& value,
                   const site_facts* seen, guard::guard_spec& spec) {
    std::vector<guard::array_ref> arrays;
    bool is_known = seen && !seen->arrays.empty();
    for (std::size_t i = 0; seen && i < seen->arrays.size(); ++i) {
      const std::optional<guard::array_ref> named = array_named(seen->arrays[i], id.function);
      if (named) arrays.push_back(*named);
      is_known = is_known && named;
    }
    is_known = is_known && checked_.touched->first_incomplete_block == no_block;
    if (!is_known && (value.is_rooted() || arrays.empty())) {
      arrays.clear();
      for (const guard::root& each : value.roots) arrays.push_back({each});
      is_known = value.is_rooted();
    }
    // A pointer that may have been loaded has no array to guess at.
    if (!is_known && value.has(guard::provenance::may_lack_root) && value.loads != 0) arrays.clear();
    for (const guard::array_ref& each : arrays) {
      if (!may_be_in(each, made.space)) continue;
      const int number = request.number_of(each);
      if (std::count(spec.arrays.begin(), spec.arrays.end(), number) == 0) spec.arrays.push_back(number);
      // A pointer to the end of an array may be the start of the next allocation.
      if (seen && !seen->bytes.is_empty() && seen->bytes.high <= 0) strays_.insert(number);
    }
    spec.may_be_anywhere = !is_known || spec.arrays.empty();
  }

  // The argument with the only map that a tensor copy can use, if that map was held against its buffer.
  int map_argument_of(const guard::source_function& function, const guard::access& made) const {
    const guard::provenance& map = values_.of(made.map ? function.symbol_at(made.map) : guard::none);
    const int argument = map.is_rooted() && map.roots.size() == 1 && map.roots[0].variable != guard::none
                             ? source_.symbols[map.roots[0].variable].argument
                             : guard::none;
    const framework_facts* const framework = checked_.launch.framework;
    return framework && framework->box_bytes.count(argument) != 0 ? argument : guard::none;
  }

  // False if the access can have none.
  bool add_guard(const guard::access_id& id, const site_facts* seen) {
    const guard::source_function& function = source_.functions[id.function];
    const std::vector<guard::access> accesses = guard::accesses_of(source_, id.function, id.statement);
    if (id.number >= static_cast<int>(accesses.size())) return false;
    const guard::access& made = accesses[id.number];
    if (made.form == guard::access_form::unsupported) return false;
    if (made.form == guard::access_form::harmless || (!seen && guard::is_fixed(source_, function, made)))
      return true;
    guard::guard_spec spec;
    const guard::provenance& value = values_.of(made.base ? function.symbol_at(made.base) : guard::none);
    if (made.base && is_frame_pointer(*made.base) && guard::is_fixed(source_, function, made)) return true;
    if (made.form != guard::access_form::descriptors) find_arrays(id, made, value, seen, spec);
    if (made.form == guard::access_form::box) spec.map_argument = map_argument_of(function, made);
    if (made.form == guard::access_form::box && spec.map_argument == guard::none) return false;
    if (made.space == state_space::parameter && spec.may_be_anywhere) return false;
    spec.checks_alignment = !seen || seen->has_doubtful_operand;
    spec.cache = values_.family_of(value);
    offsets_[id] = {value.scalars, value.has(guard::provenance::has_loaded_word),
                    seen && !seen->bytes.is_empty() && seen->bytes.is_within({-pow2(46), pow2(46)})};
    request.guards[id] = std::move(spec);
    return true;
  }

  const checked_launch& checked_;
  const program& code_;
  const guard::kernel_source& source_;
  const guard::provenance_analysis& values_;
  std::vector<int> functions_;  // of each inlined call
  std::map<guard::access_id, offset_facts> offsets_;
  std::set<int> strays_;  // arrays whose allocation is only a guess
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
