#include "verify/check/gate.hpp"

#include "verify/check/checks.hpp"

namespace preflight::detail::verify {
namespace {

// Checks the launches that are written with <<<>>>. A name may stand for many kernels, and a launch is
// reported only if it is wrong for all of them.
class launch_checker {
 public:
  void add(const built_kernel& kernel) {
    const kernel_build& with_extern = with_extern_shared(kernel);
    const bool needs_extern = !with_extern.extern_array.empty() && !with_extern.can_switch_off_extern;
    const requirements own{&kernel, needs_extern ? &with_extern : nullptr, synchronises_grid(kernel),
                           severity_of_grid_sync(kernel)};
    for (const object_file* const object : {static_cast<const object_file*>(kernel.object), any_object}) {
      for (const std::string& name : {bare_name(kernel.name), unqualified(kernel.name)})
        by_name_.try_emplace({object, name}, own).first->second.keep_common(own);
    }
  }

  issue_list check(const launch_site& launch, object_file& object) const {
    issue_list issues;
    const requirements* const needed = requirements_of(launch, object);
    if (!needed) return issues;
    if (launch.lacks_shared_size && needed->with_extern) {
      add_issue(issues, severity::error, "uses the extern __shared__ array '",
                needed->with_extern->extern_array,
                "', but this launch gives it 0 bytes. Write its size in bytes third between <<< and >>>.");
    }
    const kernel_build& build = with_fewest_threads(*needed->most_permissive);
    if (launch.threads > build.facts.max_threads) {
      add_issue(issues, severity::error, cause_of_block_limit(build), " on ", build.architecture,
                ", so a block can have at most ", build.facts.max_threads, " threads, but this launch has ",
                launch.threads, ". Launch a smaller block.");
    }
    if (needed->is_cooperative) {
      add_issue(
          issues, needed->without_cooperation,
          "synchronises its grid, which faults under <<<>>>. Launch it with cudaLaunchCooperativeKernel, or "
          "through a descriptor with pf::cooperative.");
    }
    return issues;
  }

 private:
  static constexpr const object_file* any_object = nullptr;

  static int most_threads(const built_kernel& kernel) {
    return with_fewest_threads(kernel).facts.max_threads;
  }

  // What all kernels of one name need of a launch.
  struct requirements {
    const built_kernel* most_permissive;
    const kernel_build* with_extern;
    bool is_cooperative;
    severity without_cooperation;

    void keep_common(const requirements& other) {
      if (most_threads(*other.most_permissive) > most_threads(*most_permissive))
        most_permissive = other.most_permissive;
      if (!other.with_extern) with_extern = nullptr;
      is_cooperative = is_cooperative && other.is_cooperative;
      without_cooperation = std::min(without_cooperation, other.without_cooperation);
    }
  };

  const requirements* requirements_of(const launch_site& launch, object_file& object) const {
    const kernel_site* const site = object.sites().kernel_named(launch.kernel);
    if (!site) return nullptr;
    // An overload may be in another object.
    const object_file* const scope = site->last_line == 0 || site->is_overloaded ? any_object : &object;
    for (const std::string& name : {unqualified(launch.kernel), bare_name(launch.kernel)}) {
      if (const auto found = by_name_.find({scope, name}); found != by_name_.end()) return &found->second;
    }
    return nullptr;
  }

  static std::string cause_of_block_limit(const kernel_build& build) {
    const int most = build.facts.max_threads;
    if (most == build.launch_bound) return joined("has __launch_bounds__(", most, ")");
    return most < device_facts{}.threads_per_block ? joined("uses ", build.facts.registers, " registers")
                                                   : "has the GPU's limit of threads";
  }

  std::map<std::pair<const object_file*, std::string>, requirements> by_name_;
};

// "scan<8>", of the symbol of something inside `outer<&scan<8>, ...>`.
std::string first_template_argument(std::string_view symbol) {
  std::string name = demangled_signature(symbol);
  erase_all(name, "(anonymous namespace)::");
  const std::size_t ampersand = name.find("<&");
  if (ampersand == std::string::npos) return name;
  name.erase(0, ampersand + 2);
  if (starts_with(name, "(")) name.erase(0, starts_with(name, "(void ") ? 6 : 1);
  std::size_t end = name.find_first_of("<(,>");
  if (end != std::string::npos && name[end] == '<') end = end_of_arguments(name, end);
  return name.substr(0, end);
}

class gate {
 public:
  gate(kernel_index& index, const gate_options& options, diagnostic_list& diagnostics)
      : index_(index), options_(options), diagnostics_(diagnostics) {}

  gate_result run() && {
    for (object_file& object : index_.objects()) {
      if (!object.is_checked) continue;
      for (const host_descriptor& descriptor : object.host.descriptors) check(object, descriptor);
      report_unread_descriptors(object);
    }
    for_each_object([&](object_file& object) { collect_kernels(object); });
    for_each_object([&](object_file& object) { check_undescribed(object); });
    for (const std::string& name : undescribed_)
      result_.undescribed_with_issues += static_cast<int>(with_issues_.count(name));
    result_.undescribed_kernels = static_cast<int>(undescribed_.size());
    return result_;
  }

 private:
  static std::string key_of(const host_descriptor& descriptor) {
    const recorded_claims claims = claims_of(descriptor.described);
    return joined(std::string_view(reinterpret_cast<const char*>(&claims), sizeof(claims)),
                  descriptor.described.cooperative);
  }

  // A kernel from a header is compiled into many objects.
  static std::string identity_of(const built_kernel& kernel) {
    return joined(demangled_signature(kernel.symbol), "\n", kernel.location());
  }

  void check(object_file& from, const host_descriptor& descriptor) {
    const kernel_lookup found = index_.find(from, descriptor);
    // A descriptor in a header leaves its record in many objects.
    const auto local = from.host.functions.find(descriptor.function);
    const bool is_private = local != from.host.functions.end() && local->second.is_local;
    const std::string key = key_of(descriptor);
    const bool is_new =
        descriptors_.insert(joined(is_private ? from.path : "", "\n", descriptor.function, "\n", key)).second;
    if (found.kernel ? !kernel_descriptors_.emplace(found.kernel, key).second : !is_new) return;

    std::string name = found.kernel ? found.kernel->name : kernel_source_name(descriptor.function);
    erase_all(name, "__device_stub__");  // Clang's prefix
    if (name.empty()) name = "nullptr";
    issue_list issues{{severity::not_verified, found.why_not}};
    if (found.kernel) {
      found.kernel->descriptors.push_back({descriptor.described, &from});
      issues = check_descriptor(descriptor, *found.kernel);
    } else if (found.why_not.empty()) {
      issues = {{severity::error,
                 "is not a kernel, so it cannot be launched. Declare it __global__, in a file that nvcc "
                 "compiles."}};
    } else {
      described_by_name_.insert(bare_name(name));
    }
    const std::string location =
        issues.empty() ? "" : descriptor_location(from, found.object, descriptor.described, name);
    const severity worst = add_all(issues, location, name);
    if (is_new) result_.descriptors.count(worst);
  }

  severity add_all(const issue_list& issues, const std::string& location, const std::string& name) {
    severity worst = severity::note;
    for (const issue& each : issues) worst = std::max(worst, diagnostics_.add(each, location, name));
    return worst;
  }

  void add_unread(const std::vector<std::string>& symbols, const object_file& object, const char* why) {
    for (const std::string& symbol : symbols) {
      const std::string name = first_template_argument(symbol);
      described_by_name_.insert(bare_name(name));
      result_.descriptors.count(diagnostics_.add(
          {severity::not_verified, joined("has a descriptor in ", object.path, why)}, object.source(), name));
    }
  }

  void report_unread_descriptors(object_file& object) {
    add_unread(object.host.unrecorded, object, ", which was compiled without -DPREFLIGHT_VERIFY");
    add_unread(object.host.later_records, object, " from another version of preflight");
    if (object.host.uses_kernel_ref) {
      diagnostics_.add(
          {severity::note, "uses pf::kernel_ref, which is not verified: its kernel is chosen at run time."},
          object.source(), "");
    }
  }

  template <class Step>
  void for_each_object(Step step) {
    for (object_file& object : index_.objects()) {
      try {
        step(object);
      } catch (const bad_input& error) {
        if (options_.needs_every_kernel) throw;
        if (object.is_checked)
          diagnostics_.add({severity::not_verified, needs_damaged_file(error)}, object.path, "");
        unreadable_.insert(&object);
      }
    }
  }

  void collect_kernels(object_file& object) {
    // A library's descriptor counts, though it is checked with that library.
    for (const host_descriptor& descriptor : object.host.descriptors) {
      const built_kernel* const kernel = index_.find(object, descriptor).kernel;
      if (kernel) described_.emplace(demangled_signature(kernel->symbol), kernel);
    }
    for (const auto& [key, kernel] : index_.kernels_of(object)) launches_.add(kernel);
  }

  // Whether it was checked with a descriptor, or as a copy in another object. Marks it as checked.
  bool is_checked_already(const built_kernel& kernel) {
    if (!kernel.descriptors.empty()) return true;
    const auto [first, last] = described_.equal_range(demangled_signature(kernel.symbol));
    for (auto other = first; other != last; ++other) seen_.insert(identity_of(*other->second));
    described_.erase(first, last);
    return !seen_.insert(identity_of(kernel)).second;
  }

  void check_undescribed(object_file& object) {
    if (!object.is_checked || unreadable_.count(&object) != 0) return;
    if (!object.why_unreadable().empty())
      diagnostics_.add({severity::not_verified, object.why_unreadable()}, object.path, "");
    for (const auto& [key, kernel] : index_.kernels_of(object)) {
      if (is_checked_already(kernel)) continue;
      issue_list issues;
      check_code(kernel, false, issues);
      if (options_.requires_descriptors && kernel.is_user_code() &&
          described_by_name_.count(bare_name(kernel.name)) == 0) {
        add_issue(issues, severity::error, "has no descriptor, and this target requires one. Write: ",
                  writer_.line_for(outline_of(kernel)));
      }
      add_all(issues, kernel.location(), kernel.name);
      undescribed_.push_back(without_spaces(kernel.name));
      if (!issues.empty()) with_issues_.insert(undescribed_.back());
    }
    if (object.images().empty()) return;
    for (const launch_site& launch : object.sites().launches) {
      const issue_list issues = launches_.check(launch, object);
      add_all(issues, launch.location, launch.kernel);
      if (!issues.empty()) with_issues_.insert(launch.kernel);
    }
  }

  kernel_index& index_;
  gate_options options_;
  diagnostic_list& diagnostics_;
  gate_result result_;
  launch_checker launches_;
  descriptor_writer writer_;
  std::set<std::string> descriptors_;
  std::set<std::pair<const built_kernel*, std::string>> kernel_descriptors_;
  std::multimap<std::string, const built_kernel*> described_;  // by signature
  std::set<std::string> described_by_name_;                    // by descriptors that led to no kernel
  std::set<std::string> seen_;                                 // identities
  std::vector<std::string> undescribed_;                       // names without spaces, as are the next
  std::set<std::string> with_issues_;
  std::set<const object_file*> unreadable_;
};

}  // namespace

gate_result run_gate(kernel_index& index, const gate_options& options, diagnostic_list& diagnostics) {
  return gate(index, options, diagnostics).run();
}

}  // namespace preflight::detail::verify
