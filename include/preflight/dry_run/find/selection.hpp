// Picks, from a file's code for several architectures, what a GPU runs and the PTX that it was made from.
#pragma once

#include <preflight/dry_run/find/fingerprint.hpp>
#include <preflight/dry_run/find/kept_ptx.hpp>

#include <optional>
#include <tuple>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

struct target {
  int sm = 0;
  int compiled_for = 0;  // the virtual architecture of what the driver has loaded; 0 with a profile
};

struct selected_code {
  std::optional<cubin> machine_code;
  unpacked ptx;
  std::uint64_t fingerprint = 0;  // of the machine code, if that is what runs
};

// The newest entry that the GPU can run, which is the one that the driver loads.
inline const fatbin_entry* best_entry(const std::vector<fatbin_entry>& entries, code_kind kind, int sm) {
  const fatbin_entry* best = nullptr;
  for (const fatbin_entry& entry : entries) {
    const bool needs_same_family = kind == code_kind::cubin || !entry.variant.empty();
    const bool runs = entry.kind == kind && entry.sm <= sm &&
                      (!needs_same_family || entry.sm / 10 == sm / 10) &&
                      (entry.variant != "a" || entry.sm == sm);
    const auto rank = [](const fatbin_entry& e) {
      return std::tuple(e.sm, e.variant == "a", e.variant == "f");
    };
    if (runs && (!best || rank(entry) > rank(*best))) best = &entry;
  }
  return best;
}

inline std::string no_ptx_among(const std::vector<fatbin_entry>& entries, int wanted,
                                std::string_view variant) {
  const std::string name = "compute_" + std::to_string(wanted) + std::string(variant);
  const auto other = std::find_if(entries.begin(), entries.end(),
                                  [](const fatbin_entry& e) { return e.kind == code_kind::ptx; });
  const std::string cause = other == entries.end() ? "it has no PTX."
                                                   : "its PTX is for compute_" + std::to_string(other->sm) +
                                                         std::string(other->variant) +
                                                         ", which is not the source of the code that runs.";
  return cause + " Add -gencode arch=" + name + ",code=" + name + ", or -lineinfo.";
}

inline selected_code select_code(const std::vector<fatbin_entry>& entries, std::string_view symbol,
                                 const target& gpu) {
  selected_code found;
  const fatbin_entry* source = best_entry(entries, code_kind::cubin, gpu.sm);
  const unpacked machine_code = source ? unpack(*source) : unpacked{};
  const elf_file file(machine_code.bytes);
  if (cubin read = read_cubin(file); !read.fault) found.machine_code = std::move(read);
  int wanted = found.machine_code ? found.machine_code->virtual_sm : 0;
  // CUDA_FORCE_PTX_JIT makes the driver pass over machine code.
  if (wanted != 0 && gpu.compiled_for != 0 && wanted != gpu.compiled_for) source = nullptr;
  const bool runs_machine_code = source != nullptr;
  if (runs_machine_code && found.machine_code)
    found.fingerprint = fingerprint_in(file, *found.machine_code, symbol);
  if (!runs_machine_code) source = best_entry(entries, code_kind::ptx, gpu.sm);
  if (!runs_machine_code || wanted == 0)
    wanted = gpu.compiled_for != 0 ? gpu.compiled_for : source ? source->sm : gpu.sm;
  const std::string_view variant = source ? source->variant : "";
  for (const fatbin_entry& entry : entries) {
    if (entry.kind == code_kind::ptx && entry.sm == wanted && entry.variant == variant)
      return {std::move(found.machine_code), unpack(entry), found.fingerprint};
  }
  if (runs_machine_code) found.ptx = ptx_kept_in(file, symbol);
  if (found.ptx.bytes.empty() && found.ptx.fault.empty())
    found.ptx.fault = no_ptx_among(entries, wanted, variant);
  return found;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
