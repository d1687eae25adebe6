// Finds and reads the files that `nvcc --keep` left for one object.
#pragma once

#include <preflight/binary/cubin.hpp>
#include <preflight/binary/fatbin.hpp>
#include <preflight/binary/ptx.hpp>

#include <memory>

#include "verify/read/input.hpp"

namespace preflight::detail::verify {

inline cubin parse_cubin(std::string_view bytes) { return sound(read_cubin(elf_file(bytes))); }

inline ptx_module parse_ptx(std::string_view text) {
  ptx_module module = read_ptx(text);
  if (module.fault.kind == flaw::unknown) module.fault.why.insert(0, "has PTX that cannot be read: ");
  return sound(std::move(module));
}

// One file's device code for one architecture.
struct device_image {
  int sm = 0;
  std::string architecture;  // "sm_90a"
  std::shared_ptr<const ptx_module> ptx;
  std::unique_ptr<const cubin> machine;  // null if only PTX was built
};

struct kept_files {
  std::string stem;                // "folder/a", of "folder/a.fatbin"
  std::vector<std::string> paths;  // all that have this stem, the newest first

  std::vector<std::string> ending_in(std::string_view end) const {
    std::vector<std::string> found;
    for (const std::string& path : paths) {
      if (ends_with(path, end)) found.push_back(path);
    }
    return found;
  }
};

// Takes ".compute_90" and ".sm_90a" off the end.
inline std::string_view without_tag(std::string_view name, std::string_view tag) {
  const std::size_t dot = name.rfind('.');
  return dot != std::string_view::npos && starts_with(name.substr(dot), tag) ? name.substr(0, dot) : name;
}

inline bool has_stem(std::string_view path, std::string_view stem) {
  for (const std::string_view end : {".cubin", ".ptx", ".cpp4.ii", ".cudafe1.stub.c"}) {
    if (!ends_with(path, end)) continue;
    path.remove_suffix(end.size());
    return path == stem || without_tag(without_tag(path, ".sm_"), ".compute_") == stem;
  }
  return false;
}

// Only files whose fatbin is the very one in the object are trusted. After a compiler cache's hit, or a
// second source of the same name, those that lie in the folder can be another compilation's.
inline kept_files find_kept_files(const std::string& fatbin, const std::vector<std::string>& folders) {
  bool saw_others = false;
  for (const std::string& folder : folders) {
    const std::vector<std::string> names = names_in(folder);
    const std::string prefix = ends_with(folder, "/") ? folder : folder + "/";
    for (const std::string& name : names) {
      if (!ends_with(name, ".fatbin")) continue;
      saw_others = true;
      const auto is_embedded = [&](const std::string& kept) {
        return starts_with(fatbin, kept) && fatbin.size() - kept.size() < sizeof(std::uint64_t);
      };
      if (!parse_file(prefix + name, is_embedded)) continue;

      kept_files kept{prefix + name.substr(0, name.rfind('.')), {}};
      std::multimap<long long, std::string> by_age;
      for (const std::string& other : names) {
        if (has_stem(prefix + other, kept.stem)) by_age.emplace(-modified_at(prefix + other), prefix + other);
      }
      for (const auto& [age, path] : by_age) kept.paths.push_back(path);
      return kept;
    }
  }
  throw unknown_format(saw_others ? "does not match the files that nvcc kept, which are stale or damaged; "
                                    "recompile it past any compiler cache"
                                  : "has none of the files of nvcc --keep; recompile it with that flag and "
                                    "past any compiler cache");
}

inline void check_same_kernels(const ptx_module& ptx, const std::string& ptx_path, const cubin& machine,
                               const std::string& cubin_path) {
  const auto damaged = [](const std::string& path, const std::string& name) {
    return bad_input(
        joined(path, ": error: truncated or damaged: it lacks ", name, ". Recompile its source."));
  };
  for (const auto& [name, function] : ptx.functions) {
    const auto found = machine.functions.find(name);
    if (function.is_kernel && (found == machine.functions.end() || found->second.registers < 0)) {
      throw damaged(cubin_path, name);
    }
  }
  for (const auto& [name, function] : machine.functions) {
    if (function.is_kernel && ptx.functions.count(name) == 0) throw damaged(ptx_path, name);
  }
}

// The fatbin says what was built, so files left from an earlier list of architectures are passed over.
inline std::vector<device_image> read_images(const std::vector<fatbin_entry>& entries,
                                             const kept_files& kept) {
  std::map<std::string, std::shared_ptr<const ptx_module>> modules;
  const auto module_at = [&](const std::string& path) {
    if (modified_at(path) < 0) throw unknown_format(joined("lacks the kept file ", path));
    auto& module = modules[path];
    if (!module) module = std::make_shared<ptx_module>(parse_file(path, parse_ptx));
    return module;
  };
  const auto count_of = [&](code_kind kind, int sm) {
    return std::count_if(entries.begin(), entries.end(),
                         [&](const fatbin_entry& entry) { return entry.kind == kind && entry.sm == sm; });
  };
  std::vector<device_image> images;
  const auto images_for = [&](int sm) {
    return std::count_if(images.begin(), images.end(),
                         [&](const device_image& image) { return image.sm == sm; });
  };

  for (const std::string& path : kept.ending_in(".cubin")) {
    auto machine = std::make_unique<cubin>(parse_file(path, parse_cubin));
    const int sm = machine->sm;
    if (images_for(sm) >= count_of(code_kind::cubin, sm)) continue;
    const std::string ptx_path = joined(without_tag(without_tag(path, ".cubin"), ".sm_"), ".ptx");
    const auto ptx = module_at(ptx_path);
    check_same_kernels(*ptx, ptx_path, *machine, path);
    images.push_back({sm, joined("sm_", sm, ptx->variant), ptx, std::move(machine)});
  }
  for (const fatbin_entry& entry : entries) {
    if (entry.kind == code_kind::cubin && images_for(entry.sm) < count_of(entry.kind, entry.sm)) {
      throw unknown_format(joined("lacks its kept cubin for sm_", entry.sm));
    }
  }

  // PTX that no cubin was made from can still be judged in part.
  const auto covers = [&](int sm) {
    return std::any_of(images.begin(), images.end(),
                       [&](const device_image& image) { return image.sm == sm || image.ptx->sm == sm; });
  };
  for (const std::string& path : kept.ending_in(".ptx")) {
    const auto ptx = module_at(path);
    if (count_of(code_kind::ptx, ptx->sm) == 0 || covers(ptx->sm)) continue;
    images.push_back({ptx->sm, joined("compute_", ptx->sm, ptx->variant), ptx, {}});
  }
  for (const fatbin_entry& entry : entries) {
    if (covers(entry.sm)) continue;
    if (entry.kind == code_kind::ptx)
      throw unknown_format(joined("lacks its kept PTX for compute_", entry.sm));
    throw unknown_format(entry.kind == code_kind::link_time_ir ? "is compiled only when it is linked (-dlto)"
                                                               : "holds an unknown kind of device code");
  }
  std::sort(images.begin(), images.end(), [](const device_image& a, const device_image& b) {
    return a.sm != b.sm ? a.sm < b.sm : a.architecture < b.architecture;
  });
  return images;
}

}  // namespace preflight::detail::verify
