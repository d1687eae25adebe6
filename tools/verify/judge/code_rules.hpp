// What is wrong with a compiled kernel whatever describes or launches it. Each rule gives the rest of a
// sentence about the kernel, or nothing.
#pragma once

#include "verify/judge/findings.hpp"
#include "verify/judge/suggestion.hpp"
#include "verify/read/source_files.hpp"

namespace preflight::detail::verify {

template <class Holds>
std::string architectures_where(const compiled_kernel_code& kernel, Holds holds) {
  std::string list;
  for (const kernel_build& build : kernel.builds) {
    if (holds(build)) write(list, list.empty() ? "" : ", ", build.architecture);
  }
  return list;
}

// The SMs of a large GPU of the architecture, or else of an H100.
inline device_facts large_gpu(int sm) {
  constexpr int sm_counts[][2] = {{70, 80}, {75, 72}, {80, 108}, {86, 84}, {89, 142}, {100, 148}, {120, 188}};
  for (const auto& [known, count] : sm_counts) {
    if (known != sm) continue;
    device_facts device = architecture_facts(sm);
    device.sm_count = count;
    return device;
  }
  return h100_facts();
}

inline std::string reservation_of(const kernel_build& build) {
  const device_facts device = large_gpu(build.sm);
  const long long tenths = (local_reservation(build.facts.local_bytes, device) + 50000000) / 100000000;
  return joined(tenths / 10, ".", tenths % 10, " GB on an sm_", device.sm, " GPU with ", device.sm_count,
                " SMs");
}

inline std::string frame_of(const kernel_build& build) {
  return joined("has a stack frame of ", build.facts.local_bytes, " B on ", build.architecture);
}

// A launch surely fails only if it does so on every architecture built. A library's kernel may never be
// launched.
template <class Fails>
severity severity_where(const compiled_kernel_code& kernel, Fails fails) {
  return std::all_of(kernel.builds.begin(), kernel.builds.end(), fails) && kernel.is_users_own()
             ? severity::error
             : severity::warning;
}

inline severity severity_of_grid_sync(const compiled_kernel_code& kernel) {
  const auto is_sure = [](const kernel_build& b) {
    return b.effects.synchronises_grid() && !b.can_switch_off_sync;
  };
  return std::any_of(kernel.builds.begin(), kernel.builds.end(), is_sure) ? severity::error
                                                                          : severity::warning;
}

inline std::string large_frame_of(const compiled_kernel_code& kernel) {
  constexpr long long reservation_worth_a_warning = 1LL << 30;
  constexpr const char* remedy = ". Move its large local arrays to global memory.";
  const auto reserved = [](const kernel_build& b) {
    return local_reservation(b.facts.local_bytes, large_gpu(b.sm));
  };
  const kernel_build& hungriest = worst_build(kernel, reserved);
  const kernel_build& largest = with_most_local(kernel);
  if (check_local({}, largest.facts.local_bytes)) {
    const kernel_build& build =
        hungriest.facts.local_bytes == largest.facts.local_bytes ? hungriest : largest;
    return joined(frame_of(build), ", over the ", max_local_bytes / 1024, " KiB (", max_local_bytes,
                  " B) that a thread can have, so it can never launch; it would reserve ",
                  reservation_of(build), remedy);
  }
  if (reserved(hungriest) <= reservation_worth_a_warning) return {};
  return joined(frame_of(hungriest), ", so its first launch reserves ", reservation_of(hungriest), remedy);
}

inline std::string spills_of(const compiled_kernel_code& kernel) {
  const auto spills = [](const kernel_build& b) { return b.spills; };
  const kernel_build& build = with_most_spills(kernel);
  if (!build.spills) return {};
  return joined("spills registers to local memory on ", architectures_where(kernel, spills), " (",
                build.facts.registers, " registers, ", build.facts.local_bytes,
                " B of stack). Loosen its __launch_bounds__ or register limit, or keep fewer values live.");
}

// A kernel may be empty on purpose, and so may one instance of a template.
inline bool depends_on_architecture(const compiled_kernel_code& kernel, source_files& sources) {
  const kernel_site* const site = kernel.site();
  if (!site || site->last_line < site->line) return false;
  const source_file& file = sources[site->file];
  if (file.text.empty()) return !site->has_statements && site->last_line > site->line + 3;
  constexpr std::size_t longest_body_read = 1 << 16;
  const std::string_view body = file.lines(site->line, site->last_line).substr(0, longest_body_read);
  return contains(body, "__CUDA_ARCH") || contains(body, "NV_IF_") || contains(body, "#if") ||
         (site->has_statements && file.names_architecture && !contains(kernel.name, "<"));
}

// Of code for sm_90 and for sm_90a, a GPU runs the second.
inline bool is_superseded(const compiled_kernel_code& kernel, const kernel_build& build) {
  return is_digit(build.architecture.back()) &&
         std::any_of(kernel.builds.begin(), kernel.builds.end(), [&](const kernel_build& other) {
           return other.sm == build.sm && ends_with(other.architecture, "a");
         });
}

// Some instructions exist only under an architecture's own name, from sm_90a on.
template <class Holds>
std::string remedy_for_missing_code(const compiled_kernel_code& kernel, Holds lacks_code) {
  const auto has_variant = [&](const kernel_build& b) {
    return lacks_code(b) && b.sm >= 90 && is_digit(b.architecture.back());
  };
  const kernel_build& build = worst_build(kernel, has_variant);
  if (!has_variant(build))
    return "Build it for an architecture that its code supports, and launch it only there.";
  return joined("If its code is for sm_", build.sm, "a, build for ", build.sm, "a and not ", build.sm,
                "; if it is for a later GPU, launch it only there.");
}

inline verdict emptiness_of(const compiled_kernel_code& kernel, source_files& sources) {
  const auto has_effect = [](const kernel_build& b) { return b.effects.has_effect; };
  const auto is_empty = [&](const kernel_build& b) { return !has_effect(b) && !is_superseded(kernel, b); };
  const std::string where = architectures_where(kernel, is_empty);
  if (where.empty() || !kernel.is_users_own()) return {};
  if (!has_effect(worst_build(kernel, has_effect)) && !depends_on_architecture(kernel, sources)) return {};
  return {severity_where(kernel, is_empty),
          joined("has an empty body on ", where,
                 ", so a launch there does nothing. Look for a test of __CUDA_ARCH__. ",
                 remedy_for_missing_code(kernel, is_empty))};
}

inline verdict traps_of(const compiled_kernel_code& kernel) {
  const auto traps = [&](const kernel_build& b) { return b.always_traps && !is_superseded(kernel, b); };
  const std::string where = architectures_where(kernel, traps);
  if (where.empty()) return {};
  return {severity_where(kernel, traps),
          joined("ends in a trap on every path on ", where, ", so each launch there faults. ",
                 remedy_for_missing_code(kernel, traps))};
}

// Each completes "it is not verified: it ...".
inline std::vector<std::string> gaps_of(const compiled_kernel_code& kernel) {
  std::set<std::string> gaps;
  for (const kernel_build& build : kernel.builds) gaps.insert(build.gaps.begin(), build.gaps.end());
  std::vector<std::string> sentences;
  for (const std::string& gap : gaps) {
    const auto has_it = [&](const kernel_build& b) { return b.gaps.count(gap) != 0; };
    sentences.push_back(joined(gap, " (", architectures_where(kernel, has_it), ")"));
  }
  return sentences;
}

// For a kernel with no descriptor. Of a library's kernel, only what stops a launch or takes its memory is
// told.
inline std::vector<verdict> judge_code(const compiled_kernel_code& kernel, source_files& sources) {
  std::vector<verdict> verdicts;
  const auto say = [&](const verdict& found) {
    if (!found.text.empty()) verdicts.push_back(found);
  };
  const auto is_over_limit = [](const kernel_build& b) {
    return static_cast<bool>(check_local({}, b.facts.local_bytes));
  };
  say({severity_where(kernel, is_over_limit), large_frame_of(kernel)});
  say(traps_of(kernel));
  say(emptiness_of(kernel, sources));
  const std::string spills = spills_of(kernel);
  const std::vector<std::string> gaps = gaps_of(kernel);
  if ((spills.empty() && gaps.empty()) || !kernel.is_users_own()) return verdicts;
  say({severity::warning, spills});
  for (const std::string& gap : gaps) say({severity::not_verified, gap});
  return verdicts;
}

}  // namespace preflight::detail::verify
