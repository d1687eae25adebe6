// What is wrong with a compiled kernel, whatever describes or launches it.
#include <preflight/check/architectures.hpp>
#include <preflight/check/kernel_rules.hpp>

#include "verify/check/checks.hpp"

namespace preflight::detail::verify {
namespace {

template <class Holds>
std::string architectures_where(const built_kernel& kernel, Holds holds) {
  std::string list;
  for (const kernel_build& build : kernel.builds) {
    if (holds(build)) write(list, list.empty() ? "" : ", ", build.architecture);
  }
  return list;
}

// The SMs of a large GPU of the architecture, or else of an H100.
device_facts large_gpu(int sm) {
  constexpr int sm_counts[][2] = {{70, 80}, {75, 72}, {80, 108}, {86, 84}, {89, 142}, {100, 148}, {120, 188}};
  for (const auto& [known, count] : sm_counts) {
    if (known != sm) continue;
    device_facts device = architecture_facts(sm);
    device.sm_count = count;
    return device;
  }
  return h100_facts();
}

std::string reservation_of(const kernel_build& build) {
  const device_facts device = large_gpu(build.sm);
  const long long tenths = (local_reservation(build.facts.local_bytes, device) + 50000000) / 100000000;
  return joined(tenths / 10, ".", tenths % 10, " GB on an sm_", device.sm, " GPU with ", device.sm_count,
                " SMs");
}

// A launch surely fails only if it does so on every architecture built. A library's kernel may never be
// launched.
template <class Fails>
severity severity_where(const built_kernel& kernel, Fails fails) {
  return std::all_of(kernel.builds.begin(), kernel.builds.end(), fails) && kernel.is_user_code()
             ? severity::error
             : severity::warning;
}

// A user's source as written, for what the preprocessor has removed.
struct source_file {
  std::string text;  // empty if it cannot be read
  std::vector<std::size_t> line_starts{0};
  bool names_architecture = false;

  std::string_view lines(std::size_t first, std::size_t last) const {
    const auto start = [&](std::size_t line) {
      return line - 1 < line_starts.size() ? line_starts[line - 1] : text.size();
    };
    return std::string_view(text).substr(start(first), start(last + 1) - start(first));
  }
};

const source_file& read_source(const std::string& path) {
  static std::map<std::string, source_file> cache;
  const auto [known, is_new] = cache.try_emplace(path);
  source_file& file = known->second;
  struct stat status = {};
  if (!is_new || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return file;
  if (append_file(path, file.text, max_text_mib << 20) != 0) file.text.clear();
  for (std::size_t at = 0; (at = file.text.find('\n', at)) != std::string::npos;)
    file.line_starts.push_back(++at);
  file.names_architecture = contains(file.text, "__CUDA_ARCH");
  return file;
}

// A kernel may be empty on purpose, and so may one instance of a template.
bool depends_on_architecture(const built_kernel& kernel) {
  const kernel_site* const site = kernel.site();
  if (!site || site->last_line < site->line) return false;
  const source_file& file = read_source(site->file);
  if (file.text.empty()) return !site->has_statements && site->last_line > site->line + 3;
  constexpr std::size_t max_body_length = 1 << 16;
  const std::string_view body = file.lines(site->line, site->last_line).substr(0, max_body_length);
  return contains(body, "__CUDA_ARCH") || contains(body, "NV_IF_") || contains(body, "#if") ||
         (site->has_statements && file.names_architecture && !contains(kernel.name, "<"));
}

// Of code for sm_90 and for sm_90a, a GPU runs the second.
bool is_superseded(const built_kernel& kernel, const kernel_build& build) {
  return is_digit(build.architecture.back()) &&
         std::any_of(kernel.builds.begin(), kernel.builds.end(), [&](const kernel_build& other) {
           return other.sm == build.sm && ends_with(other.architecture, "a");
         });
}

// Some instructions exist only under an architecture's own name, from sm_90a on.
template <class Holds>
std::string remedy_for_missing_code(const built_kernel& kernel, Holds lacks_code) {
  const auto has_variant = [&](const kernel_build& b) {
    return lacks_code(b) && b.sm >= 90 && is_digit(b.architecture.back());
  };
  const kernel_build& build = worst_build(kernel, has_variant);
  if (!has_variant(build))
    return "Build it for an architecture that its code supports, and launch it only there.";
  return joined("If its code is for sm_", build.sm, "a, build for ", build.sm, "a and not ", build.sm,
                "; if it is for a later GPU, launch it only there.");
}

void check_frame(const built_kernel& kernel, bool has_descriptor, issue_list& issues) {
  constexpr long long reservation_worth_a_warning = 1LL << 30;
  constexpr const char* remedy = ". Move its large local arrays to global memory.";
  const auto reserved = [](const kernel_build& b) {
    return local_reservation(b.facts.local_bytes, large_gpu(b.sm));
  };
  const auto is_over_limit = [](const kernel_build& b) { return b.facts.local_bytes > max_local_bytes; };
  const kernel_build& most_reserved = worst_build(kernel, reserved);
  const kernel_build& largest = with_most_local(kernel);
  if (is_over_limit(largest)) {
    const kernel_build& build =
        most_reserved.facts.local_bytes == largest.facts.local_bytes ? most_reserved : largest;
    add_issue(issues, has_descriptor ? severity::error : severity_where(kernel, is_over_limit),
              frame_of(build), ", over the ", max_local_bytes / 1024, " KiB (", max_local_bytes,
              " B) that a thread can have, so it can never launch; it would reserve ", reservation_of(build),
              remedy);
  } else if (reserved(most_reserved) > reservation_worth_a_warning) {
    add_issue(issues, severity::warning, frame_of(most_reserved), ", so its first launch reserves ",
              reservation_of(most_reserved), remedy);
  }
}

void check_traps(const built_kernel& kernel, issue_list& issues) {
  const auto traps = [&](const kernel_build& b) { return b.always_traps && !is_superseded(kernel, b); };
  const std::string where = architectures_where(kernel, traps);
  if (where.empty()) return;
  add_issue(issues, severity_where(kernel, traps), "ends in a trap on every path on ", where,
            ", so each launch there faults. ", remedy_for_missing_code(kernel, traps));
}

void check_empty_body(const built_kernel& kernel, issue_list& issues) {
  const auto has_effect = [](const kernel_build& b) { return b.effects.has_effect; };
  const auto is_empty = [&](const kernel_build& b) { return !has_effect(b) && !is_superseded(kernel, b); };
  const std::string where = architectures_where(kernel, is_empty);
  if (where.empty() || !kernel.is_user_code()) return;
  if (!has_effect(worst_build(kernel, has_effect)) && !depends_on_architecture(kernel)) return;
  add_issue(issues, severity_where(kernel, is_empty), "has an empty body on ", where,
            ", so a launch there does nothing. Look for a test of __CUDA_ARCH__. ",
            remedy_for_missing_code(kernel, is_empty));
}

void check_spills(const built_kernel& kernel, issue_list& issues) {
  const auto spills = [](const kernel_build& b) { return b.spills; };
  const kernel_build& build = worst_build(kernel, spills);
  if (!build.spills) return;
  add_issue(issues, severity::warning, "spills registers to local memory on ",
            architectures_where(kernel, spills), " (", build.facts.registers, " registers, ",
            build.facts.local_bytes,
            " B of stack). Loosen its __launch_bounds__ or register limit, or keep fewer values live.");
}

void report_unverified(const built_kernel& kernel, issue_list& issues) {
  std::map<std::string, std::string> architectures;  // by reason
  for (const kernel_build& build : kernel.builds) {
    for (const std::string& reason : build.unverified)
      write(architectures[reason], architectures[reason].empty() ? "" : ", ", build.architecture);
  }
  for (const auto& [reason, where] : architectures)
    add_issue(issues, severity::not_verified, reason, " (", where, ")");
}

}  // namespace

std::string frame_of(const kernel_build& build) {
  return joined("has a stack frame of ", build.facts.local_bytes, " B on ", build.architecture);
}

severity severity_of_grid_sync(const built_kernel& kernel) {
  const auto is_sure = [](const kernel_build& b) {
    return b.effects.synchronises_grid() && !b.can_switch_off_sync;
  };
  return std::any_of(kernel.builds.begin(), kernel.builds.end(), is_sure) ? severity::error
                                                                          : severity::warning;
}

void check_code(const built_kernel& kernel, bool has_descriptor, issue_list& issues) {
  check_frame(kernel, has_descriptor, issues);
  check_traps(kernel, issues);
  check_empty_body(kernel, issues);
  if (!has_descriptor && !kernel.is_user_code()) return;
  check_spills(kernel, issues);
  report_unverified(kernel, issues);
}

}  // namespace preflight::detail::verify
