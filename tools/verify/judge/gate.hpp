// Judges every descriptor, kernel and launch in a program, and names all that it could not.
#pragma once

#include "verify/judge/claims.hpp"
#include "verify/judge/launches.hpp"
#include "verify/judge/location.hpp"

namespace preflight::detail::verify {

// "scan<8>", of the symbol of something inside `outer<&scan<8>, ...>`.
inline std::string first_template_argument(std::string_view symbol) {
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

struct gate_rules {
  bool requires_descriptors = false;
  // Without this, a damaged file that no descriptor leads to is only "not verified".
  bool needs_every_kernel = false;
};

struct tally {
  int verified = 0;
  int not_verified = 0;
  int refused = 0;

  int all() const { return verified + not_verified + refused; }
  void count(severity worst) {
    ++(worst == severity::error ? refused : worst == severity::not_verified ? not_verified : verified);
  }
};

struct gate_result {
  tally descriptors;
  int other_kernels = 0;  // those that have no descriptor
  int other_kernels_with_findings = 0;
};

class gate {
 public:
  gate(program& code, const gate_rules& rules, finding_list& findings)
      : code_(code), rules_(rules), findings_(findings) {}

  gate_result run() && {
    for (unit& object : code_.units()) {
      if (!object.is_judged) continue;
      for (const host_descriptor& descriptor : object.host.descriptors) judge(object, descriptor);
      report_unread_descriptors(object);
    }
    for_each_object([&](unit& object) { note_kernels(object); });
    for_each_object([&](unit& object) { judge_undescribed(object); });
    for (const std::string& name : undescribed_)
      result_.other_kernels_with_findings += static_cast<int>(with_findings_.count(name));
    result_.other_kernels = static_cast<int>(undescribed_.size());
    return result_;
  }

 private:
  static std::string key_of(const host_descriptor& descriptor) {
    const recorded_claims claims = claims_of(descriptor.described);
    return joined(std::string_view(reinterpret_cast<const char*>(&claims), sizeof(claims)),
                  descriptor.described.cooperative);
  }

  // A kernel from a header is compiled into many objects.
  static std::string identity_of(const compiled_kernel_code& kernel) {
    return joined(demangled_signature(kernel.symbol), "\n", kernel.location());
  }

  void judge(unit& from, const host_descriptor& descriptor) {
    const pairing paired = code_.pair(from, descriptor);
    // A descriptor in a header leaves its record in many objects.
    const auto local = from.host.functions.find(descriptor.function);
    const bool is_private = local != from.host.functions.end() && local->second.is_local;
    const std::string key = key_of(descriptor);
    const bool is_new =
        judged_.insert(joined(is_private ? from.path : "", "\n", descriptor.function, "\n", key)).second;
    if (paired.kernel ? !paired_.emplace(paired.kernel, key).second : !is_new) return;

    std::string name = paired.kernel ? paired.kernel->name : written_name(descriptor.function);
    erase_all(name, "__device_stub__");  // Clang's prefix
    if (name.empty()) name = "nullptr";
    std::vector<verdict> verdicts{{severity::not_verified, paired.why_not}};
    if (paired.kernel) {
      paired.kernel->descriptors.push_back({descriptor.described, &from});
      verdicts = claim_judge(descriptor, *paired.kernel, sources_).judge();
    } else if (paired.why_not.empty()) {
      verdicts = {{severity::error,
                   "is not a kernel, so it cannot be launched. Declare it __global__, in a file that nvcc "
                   "compiles."}};
    } else {
      described_by_name_.insert(bare_name(name));
    }
    const std::string location =
        verdicts.empty() ? "" : descriptor_location(from, paired.home, descriptor.described, name);
    const severity worst = add_all(verdicts, location, name);
    if (is_new) result_.descriptors.count(worst);
  }

  severity add_all(const std::vector<verdict>& verdicts, const std::string& location,
                   const std::string& name) {
    severity worst = severity::note;
    for (const verdict& v : verdicts) worst = std::max(worst, findings_.add(v, location, name));
    return worst;
  }

  void add_unread(const std::vector<std::string>& symbols, const unit& object, const char* why) {
    for (const std::string& symbol : symbols) {
      const std::string name = first_template_argument(symbol);
      described_by_name_.insert(bare_name(name));
      result_.descriptors.count(findings_.add(
          {severity::not_verified, joined("has a descriptor in ", object.path, why)}, object.source(), name));
    }
  }

  void report_unread_descriptors(unit& object) {
    add_unread(object.host.unrecorded, object, ", which was compiled without -DPREFLIGHT_VERIFY");
    add_unread(object.host.later_records, object, " from another version of preflight");
    if (object.host.uses_kernel_ref) {
      findings_.add(
          {severity::note, "uses pf::kernel_ref, which is not verified: its kernel is chosen at run time."},
          object.source(), "");
    }
  }

  template <class Step>
  void for_each_object(Step step) {
    for (unit& object : code_.units()) {
      try {
        step(object);
      } catch (const bad_input& error) {
        if (rules_.needs_every_kernel) throw;
        if (object.is_judged)
          findings_.add({severity::not_verified, needs_damaged_file(error)}, object.path, "");
        unreadable_.insert(&object);
      }
    }
  }

  void note_kernels(unit& object) {
    // A library's descriptor counts, though it is judged with that library.
    for (const host_descriptor& descriptor : object.host.descriptors) {
      const compiled_kernel_code* const kernel = code_.pair(object, descriptor).kernel;
      if (kernel) described_.emplace(demangled_signature(kernel->symbol), kernel);
    }
    for (const auto& [key, kernel] : code_.kernels_of(object)) launches_.add(kernel);
  }

  // Whether a descriptor, or a copy in another object, has brought the kernel before the gate. Notes it if
  // not.
  bool is_judged_already(const compiled_kernel_code& kernel) {
    if (!kernel.descriptors.empty()) return true;
    const auto [first, last] = described_.equal_range(demangled_signature(kernel.symbol));
    for (auto other = first; other != last; ++other) seen_.insert(identity_of(*other->second));
    described_.erase(first, last);
    return !seen_.insert(identity_of(kernel)).second;
  }

  void judge_undescribed(unit& object) {
    if (!object.is_judged || unreadable_.count(&object) != 0) return;
    if (!object.why_unread().empty())
      findings_.add({severity::not_verified, object.why_unread()}, object.path, "");
    for (const auto& [key, kernel] : code_.kernels_of(object)) {
      if (is_judged_already(kernel)) continue;
      std::vector<verdict> verdicts = judge_code(kernel, sources_);
      if (rules_.requires_descriptors && kernel.is_users_own() &&
          described_by_name_.count(bare_name(kernel.name)) == 0) {
        verdicts.push_back(
            {severity::error, joined("has no descriptor, and this target requires one. Write: ",
                                     writer_.line_for(outline_of(kernel)))});
      }
      add_all(verdicts, kernel.location(), kernel.name);
      undescribed_.push_back(without_spaces(kernel.name));
      if (!verdicts.empty()) with_findings_.insert(undescribed_.back());
    }
    launches_.judge(object, [&](const std::string& name, const std::string& location, const verdict& v) {
      findings_.add(v, location, name);
      with_findings_.insert(name);
    });
  }

  program& code_;
  gate_rules rules_;
  finding_list& findings_;
  gate_result result_;
  source_files sources_;
  launch_judge launches_;
  descriptor_writer writer_;
  std::set<std::string> judged_;
  std::set<std::pair<const compiled_kernel_code*, std::string>> paired_;
  std::multimap<std::string, const compiled_kernel_code*> described_;  // by signature
  std::set<std::string> described_by_name_;                            // by descriptors that led to no kernel
  std::set<std::string> seen_;                                         // identities
  std::vector<std::string> undescribed_;  // names without spaces, as are the next
  std::set<std::string> with_findings_;
  std::set<const unit*> unreadable_;
};

}  // namespace preflight::detail::verify
