#include "verify/read/intermediates.hpp"

#include <preflight/binary/ptx.hpp>

#include "verify/read/input.hpp"

namespace preflight::detail::verify {
namespace {

cubin parse_cubin(std::string_view bytes) { return checked_read(read_cubin(elf_file(bytes))); }

void check_same_kernels(const ptx_module& ptx, const std::string& ptx_path, const cubin& machine,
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

}  // namespace

std::string_view without_tag(std::string_view name, std::string_view tag) {
  const std::size_t dot = name.rfind('.');
  return dot != std::string_view::npos && starts_with(name.substr(dot), tag) ? name.substr(0, dot) : name;
}

ptx_file parse_ptx(std::string_view text) {
  ptx_file file{read_ptx(text, ptx_bodies::keep), {}};
  if (file.fault.kind == read_fault_kind::unknown) file.fault.why.insert(0, "has PTX that cannot be read: ");
  throw_on_fault(file.fault);
  for (auto& [name, function] : file.functions) {
    file.behaviours[&function] = read_behaviour(function);
    function.body = {};  // it views `text`, which the file outlives
  }
  return file;
}

std::vector<device_image> read_images(const std::vector<fatbin_entry>& entries, const kept_files& kept) {
  std::map<std::string, std::shared_ptr<const ptx_file>> modules;
  const auto module_at = [&](const std::string& path) {
    if (modified_at(path) < 0) throw unknown_format(joined("lacks the kept file ", path));
    auto& module = modules[path];
    if (!module) module = std::make_shared<ptx_file>(parse_file(path, parse_ptx));
    return module;
  };
  const auto entries_of = [&](code_kind kind, int sm) {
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
    if (images_for(sm) >= entries_of(code_kind::cubin, sm)) continue;
    const std::string ptx_path = joined(without_tag(without_tag(path, ".cubin"), ".sm_"), ".ptx");
    const auto ptx = module_at(ptx_path);
    check_same_kernels(*ptx, ptx_path, *machine, path);
    images.push_back({sm, joined("sm_", sm, ptx->variant), ptx, std::move(machine)});
  }
  for (const fatbin_entry& entry : entries) {
    if (entry.kind == code_kind::cubin && images_for(entry.sm) < entries_of(entry.kind, entry.sm)) {
      throw unknown_format(joined("lacks its kept cubin for sm_", entry.sm));
    }
  }

  // PTX that no cubin was made from can still be checked in part.
  const auto covers = [&](int sm) {
    return std::any_of(images.begin(), images.end(),
                       [&](const device_image& image) { return image.sm == sm || image.ptx->sm == sm; });
  };
  for (const std::string& path : kept.ending_in(".ptx")) {
    const auto ptx = module_at(path);
    if (entries_of(code_kind::ptx, ptx->sm) == 0 || covers(ptx->sm)) continue;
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
