// Checks one descriptor against its compiled kernel, and finds its line.
#include <preflight/check/architectures.hpp>
#include <preflight/check/kernel_rules.hpp>

#include <climits>

#include "verify/check/checks.hpp"

namespace preflight::detail::verify {
namespace {

class descriptor_checker {
 public:
  descriptor_checker(const host_descriptor& descriptor, const built_kernel& kernel)
      : d_(descriptor.described),
        element_(descriptor.extern_element),
        kernel_(kernel),
        smallest_(smallest_allowed_threads(d_.bounds, device_facts{})) {}

  issue_list run() && {
    check_extern_shared();
    check_extern_element();
    check_static_shared();
    check_max_local();
    if (check_launch_bounds()) check_registers();
    if (fixes_extern_size(d_)) check_shared_size();
    if (!d_.cooperative && synchronises_grid(kernel_)) {
      add_issue(
          issues_, severity_of_grid_sync(kernel_),
          "synchronises its grid, which faults unless the launch is cooperative, but its descriptor does not "
          "say so. Add pf::cooperative.");
    }
    check_code(kernel_, true, issues_);
    return std::move(issues_);
  }

 private:
  void check_extern_shared() {
    const kernel_build& build = with_extern_shared(kernel_);
    if (build.extern_array.empty() || d_.array_count > 0) return;
    const std::string trait = joined("pf::extern_shared<", extern_element(kernel_, "T"), ">");
    add_issue(issues_, severity::error, "uses the extern __shared__ array '", build.extern_array, "'",
              build.extern_user.empty() ? "" : joined(" through ", build.extern_user), " on ",
              build.architecture,
              ", but its descriptor does not say so, and a launch would give it 0 bytes. Add ", trait,
              ends_with(trait, "<T>") ? " with the array's element type." : ".");
  }

  // The bytes of the values that the kernel keeps in its extern array; 0 where that is in doubt. Wide
  // integers may be packed copies, and a pair of halves is moved as one integer.
  long long stored_bytes(const kernel_build& build) const {
    const ptx_effects& seen = build.effects;
    const long long declared = declaration_of_extern(build).bytes;
    if (seen.narrowest_access == 0) return declared;
    const bool may_be_packed =
        seen.has_packed_access || contains(element_, "half") || contains(element_, "bfloat");
    return seen.has_integer_access && may_be_packed ? std::min(declared, seen.narrowest_access)
                                                    : seen.narrowest_access;
  }

  // A size in bytes is right for any type, and a span has its own.
  void check_extern_element() {
    const long long described = d_.arrays[0].element_bytes;
    if (element_.empty() || described <= 1) return;
    const auto stored = [&](const kernel_build& b) { return b.extern_array.empty() ? 0 : stored_bytes(b); };
    const kernel_build& build = worst_build(kernel_, stored);
    const long long bytes = stored(build);
    if (bytes <= described) return;
    const extern_declaration declared = declaration_of_extern(build);
    const std::string type = declared.bytes == bytes            ? declared.type
                             : build.effects.has_integer_access ? joined("std::int", bytes * 8, "_t")
                             : bytes == 8                       ? "double"
                                                                : "float";
    add_issue(issues_, severity::warning, "keeps values of ", bytes, " B in the extern __shared__ array '",
              build.extern_array, "', but its descriptor counts that memory in ", element_, ", of ",
              described, " B, so a launch may give it too little. Write pf::extern_shared<", type, ">.");
  }

  void check_static_shared() {
    const kernel_build& build = with_most_static(kernel_);
    if (d_.static_bytes == unspecified || build.static_bytes <= d_.static_bytes) return;
    add_issue(issues_, severity::error, "has ", build.static_bytes, " B of static shared variables on ",
              build.architecture, ", over the ", d_.static_bytes,
              " B of its descriptor's static_shared. List them all, or write ",
              static_shared_trait(build.static_variables), ".");
  }

  void check_max_local() {
    const kernel_build& largest = with_most_local(kernel_);
    if (check_local(d_, largest.facts.local_bytes).broken == rule::local_understated) {
      add_issue(issues_, severity::error, frame_of(largest), ", over its descriptor's max_local of ",
                d_.max_local, " B. Shrink its local arrays, or write pf::max_local<",
                largest.facts.local_bytes, ">.");
    }
  }

  int largest_block(const kernel_build& build) const {
    // Without max_threads a descriptor makes no claim above the kernel's own bound.
    const bool is_bounded = build.launch_bound > 0 && build.launch_bound < device_facts{}.threads_per_block;
    const int ceiling = is_bounded ? static_cast<int>(build.launch_bound) : device_facts{}.threads_per_block;
    return std::max(smallest_, largest_allowed_threads(d_.bounds, ceiling));
  }

  std::string block_trait(int threads) const {
    if (d_.bounds.has_exact) return exact_block_trait({threads});
    return joined("pf::max_threads<", threads, ">",
                  smallest_ > threads ? " and lower the smallest block" : "");
  }

  bool check_launch_bounds() {
    const kernel_build& build = worst_build(
        kernel_, [](const kernel_build& b) { return b.launch_bound > 0 ? -b.launch_bound : LLONG_MIN; });
    if (build.launch_bound == 0) return true;
    const extent& required = build.required_block;
    if (required.x != 0 && check_block(required, d_.bounds, device_facts{})) {
      add_issue(issues_, severity::error,
                "runs only with the block of its __block_size__, which its descriptor does not allow. Write ",
                exact_block_trait(required), ".");
      return false;
    }
    const bool is_stated = d_.bounds.has_exact || d_.bounds.max_threads != unspecified;
    const int claimed =
        is_stated ? largest_allowed_threads(d_.bounds, device_facts{}.threads_per_block) : smallest_;
    if (claimed <= build.launch_bound) return true;
    add_issue(issues_, severity::error, "has __launch_bounds__(", build.launch_bound, ") on ",
              build.architecture, ", but its descriptor ", is_stated ? "allows " : "needs at least ", claimed,
              " threads. Write ", block_trait(with_fewest_threads(kernel_).facts.max_threads),
              ", or raise the bound.");
    return false;
  }

  void check_registers() {
    const kernel_build& tightest = with_fewest_threads(kernel_);
    const auto lacks_registers = [&](const kernel_build& b, int threads) {
      return static_cast<bool>(check_kernel_threads(threads, b.facts, architecture_facts(b.sm)));
    };
    const bool never_runs = lacks_registers(tightest, smallest_);
    const kernel_build& build = never_runs ? tightest : worst_build(kernel_, [&](const kernel_build& b) {
      return lacks_registers(b, largest_block(b)) ? -b.facts.max_threads : INT_MIN;
    });
    const int threads = never_runs ? smallest_ : largest_block(build);
    if (!lacks_registers(build, threads)) return;
    add_issue(issues_, never_runs ? severity::error : severity::warning, "uses ", build.facts.registers,
              " registers on ", build.architecture, ", so a block can have at most ", build.facts.max_threads,
              " threads, but its descriptor's ", never_runs ? "smallest" : "largest", " block has ", threads,
              ". Write ", block_trait(tightest.facts.max_threads), ", or give the kernel __launch_bounds__(",
              threads, ").");
  }

  // The build that a GPU of this architecture would load, or else the nearest.
  const kernel_build& build_for(int sm) const {
    return worst_build(kernel_, [&](const kernel_build& b) { return b.sm <= sm ? b.sm : -b.sm; });
  }

  violation check_fit(int threads, int sm) const {
    return check_shared(d_, nullptr, threads, build_for(sm).facts.static_shared, architecture_facts(sm));
  }

  void report_shared_overflow(severity level, int threads, int sm) {
    const violation broken = check_fit(threads, sm);
    const long long static_bytes = build_for(sm).facts.static_shared;
    const auto total = static_cast<long long>(broken.given);
    const auto limit = static_cast<long long>(broken.limit);
    const long long elements =
        std::max(limit - static_bytes, 0LL) / std::max(d_.arrays[0].element_bytes, 1LL);
    const bool per_thread = d_.sizing == shared_sizing::per_thread;
    const int most_threads =
        per_thread
            ? largest_allowed_threads(d_.bounds, static_cast<int>(elements / std::max(d_.sizing_count, 1LL)))
            : 0;
    add_issue(issues_, level, "needs ", total, " B of shared memory (", total - static_bytes, " extern + ",
              static_bytes, " static)", per_thread ? joined(" for a block of ", threads) : "", ", over the ",
              limit, " B that a block can have on sm_", sm, ". Write ",
              most_threads > 0 ? joined("pf::max_threads<", most_threads, ">")
              : per_thread     ? joined("at most pf::per_thread<", elements / threads, ">")
                               : joined("at most pf::elements<", elements, ">"),
              level == severity::error && d_.target_count > 0
                  ? ", or take that architecture out of pf::targets."
                  : ".");
  }

  void check_shared_size() {
    std::vector<int> targets(d_.targets, d_.targets + d_.target_count);
    if (targets.empty()) targets.push_back(default_target_sm);
    const auto room = [&](int sm) {
      return architecture_facts(sm).shared_per_block - build_for(sm).facts.static_shared;
    };
    int tightest = 0;
    for (const int sm : targets) {
      if (is_known_architecture(sm) && check_fit(smallest_, sm) &&
          (tightest == 0 || room(sm) < room(tightest)))
        tightest = sm;
    }
    if (tightest != 0) return report_shared_overflow(severity::error, smallest_, tightest);

    for (const kernel_build& build : kernel_.builds) {
      if (!is_known_architecture(build.sm)) {
        add_issue(issues_, severity::not_verified, "is built for ", build.architecture,
                  ", whose shared memory limit is not known");
      } else if (check_fit(largest_block(build), build.sm) &&
                 (tightest == 0 || room(build.sm) < room(tightest))) {
        tightest = build.sm;
      }
    }
    if (tightest != 0)
      report_shared_overflow(severity::warning, largest_block(build_for(tightest)), tightest);
  }

  const description& d_;
  const std::string& element_;
  const built_kernel& kernel_;
  int smallest_;
  issue_list issues_;
};

// How well a descriptor's text matches a record; negative if it has other traits.
int match_score(const std::string& text, const description& d, const std::string& name) {
  const struct {
    const char* trait;
    bool is_present;
    long long number;
  } traits[] = {
      {"max_threads<", d.bounds.max_threads != unspecified, d.bounds.max_threads},
      {"exact_block<", d.bounds.has_exact, static_cast<long long>(d.bounds.exact.x)},
      {"max_local<", d.max_local != unspecified, d.max_local},
      {"static_shared<", d.static_bytes != unspecified, 0},
      {"targets<", d.target_count > 0, d.targets[0]},
      {"per_thread<", d.sizing == shared_sizing::per_thread, d.sizing_count},
      {"elements<", d.sizing == shared_sizing::fixed, d.sizing_count},
  };
  int score = contains(text, without_spaces(name)) ? 4 : 0;
  for (const auto& [trait, is_present, number] : traits) {
    if (contains(text, trait) && !is_present) return -1;
    if (contains(text, trait)) ++score;
    if (contains(text, joined(trait, number, ">")) || contains(text, joined(trait, number, ","))) ++score;
  }
  if (contains(text, "min_threads<") == (d.bounds.min_threads > 1)) ++score;
  if (contains(text, "extern_shared<") == (d.array_count > 0)) ++score;
  return score;
}

// The descriptors that may belong to this kernel. None if they are too many to compare with each record.
const std::vector<descriptor_site>& candidate_sites(object_file& from, const std::string& name) {
  constexpr std::size_t max_compared = 64;
  static const std::vector<descriptor_site> none;
  const auto& descriptors = from.sites().descriptors;
  for (const std::string& key : {bare_name(name), unqualified(name)}) {
    const auto found = descriptors.find(key);
    if (found != descriptors.end() && found->second.size() <= max_compared) return found->second;
  }
  return none;
}

}  // namespace

issue_list check_descriptor(const host_descriptor& descriptor, const built_kernel& kernel) {
  return descriptor_checker(descriptor, kernel).run();
}

std::string descriptor_location(object_file& from, object_file* kernel_object, const description& d,
                                const std::string& name) {
  const descriptor_site* best = nullptr;
  int best_score = -1;
  bool is_tied = false;
  for (const descriptor_site& site : candidate_sites(from, name)) {
    const int score = match_score(site.text, d, name);
    if (score > best_score) {
      best = &site;
      best_score = score;
      is_tied = false;
    } else if (best && score == best_score && site.text != best->text) {
      is_tied = true;
    }
  }
  if (best && !is_tied) return best->location;
  const kernel_site* const kernel = kernel_object ? kernel_object->sites().kernel_named(name) : nullptr;
  return kernel ? kernel->location() : from.source();
}

}  // namespace preflight::detail::verify
