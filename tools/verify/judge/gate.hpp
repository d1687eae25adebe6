// Judges every descriptor in a program, and names all that it could not.
#pragma once

#include "verify/judge/claims.hpp"
#include "verify/judge/location.hpp"

namespace preflight::detail::verify {

struct finding {
  severity level;
  std::string location;
  std::string kernel;  // empty if it is about a whole file
  std::string message;
};

inline const char* name_of(severity level) {
  constexpr const char* names[] = {"note", "warning", "not verified", "error"};
  return names[static_cast<int>(level)];
}

// As a compiler would print it, so that editors and CI pick it up.
inline std::string compiler_form(const finding& f) {
  const severity shown = f.level == severity::not_verified ? severity::warning : f.level;
  return joined(f.location, ": ", name_of(shown), ": preflight: ", f.message, "\n");
}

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

struct gate_result {
  std::vector<finding> findings;
  int verified = 0;
  int not_verified = 0;
  int refused = 0;
};

class gate {
 public:
  explicit gate(program& code) : code_(code) {}

  // With `every_kernel`, device code that no descriptor leads to must be readable too.
  gate_result run(bool every_kernel) && {
    for (unit& object : code_.units()) {
      if (!object.is_judged) continue;
      for (const host_descriptor& descriptor : object.host.descriptors) judge(object, descriptor);
      report_unread(object, every_kernel);
    }
    for (auto& [place, f] : by_line_) result_.findings.push_back(std::move(f));
    return std::move(result_);
  }

 private:
  static std::string key_of(const description& d) {
    const recorded_claims claims = claims_of(d);
    return {reinterpret_cast<const char*>(&claims), sizeof(claims)};
  }

  void add(const verdict& v, const std::string& location, const std::string& kernel) {
    const std::string subject = kernel.empty() ? "this file" : joined("'", kernel, "'");
    const finding f{v.level, location, kernel,
                    v.level == severity::not_verified ? joined(subject, " is not verified: it ", v.text, ".")
                                                      : joined(subject, " ", v.text)};
    if (!printed_.insert(compiler_form(f)).second) return;
    const std::size_t colon = location.rfind(':');
    std::string_view line = std::string_view(location).substr(colon + 1);
    by_line_.emplace(std::pair(location.substr(0, colon), take_number(line)), f);
  }

  void judge(unit& from, const host_descriptor& descriptor) {
    const description& d = descriptor.described;
    const pairing paired = code_.pair(from, descriptor);
    // A descriptor in a header leaves its record in many objects.
    const auto local = from.host.functions.find(descriptor.function);
    const bool is_private = local != from.host.functions.end() && local->second.is_local;
    const bool is_new =
        judged_.insert(joined(is_private ? from.path : "", "\n", descriptor.function, "\n", key_of(d)))
            .second;
    if (paired.kernel) {
      auto& known = paired.kernel->descriptors;
      const auto is_same = [&](const placed_descriptor& other) {
        return key_of(other.described) == key_of(d);
      };
      if (std::any_of(known.begin(), known.end(), is_same)) return;
      known.push_back({d, &from});
    } else if (!is_new) {
      return;
    }

    std::vector<verdict> verdicts{{severity::not_verified, paired.why_not}};
    if (paired.kernel) {
      verdicts = claim_judge(d, *paired.kernel).judge();
    } else if (paired.why_not.empty()) {
      verdicts = {{severity::error,
                   "is not a kernel, so it cannot be launched. Declare it __global__, in a file that nvcc "
                   "compiles."}};
    }

    std::string name = paired.kernel ? paired.kernel->name : written_name(descriptor.function);
    erase_all(name, "__device_stub__");  // Clang's prefix
    if (name.empty()) name = "nullptr";
    severity worst = severity::note;
    for (const verdict& v : verdicts) {
      add(v, descriptor_location(from, paired.home, d, name), name);
      worst = std::max(worst, v.level);
    }
    if (!is_new) return;
    ++(worst == severity::error          ? result_.refused
       : worst == severity::not_verified ? result_.not_verified
                                         : result_.verified);
  }

  void add_unread(const std::vector<std::string>& symbols, const unit& object, const char* why) {
    for (const std::string& symbol : symbols) {
      add({severity::not_verified, joined("has a descriptor in ", object.path, why)}, object.source(),
          first_template_argument(symbol));
      ++result_.not_verified;
    }
  }

  void report_unread(unit& object, bool every_kernel) {
    add_unread(object.host.unrecorded, object, ", which was compiled without -DPREFLIGHT_VERIFY");
    add_unread(object.host.later_records, object, " from another version of preflight");
    if (object.is_opaque() || (every_kernel && !object.why_unread().empty())) {
      add({severity::not_verified, object.why_unread()}, object.path, "");
    }
    if (object.host.uses_kernel_ref) {
      add({severity::note, "uses pf::kernel_ref, which is not verified: its kernel is chosen at run time."},
          object.source(), "");
    }
  }

  program& code_;
  gate_result result_;
  std::set<std::string> judged_;
  std::set<std::string> printed_;
  std::multimap<std::pair<std::string, long long>, finding> by_line_;
};

}  // namespace preflight::detail::verify
