// Finds the code of a kernel in the process or in a loaded image, with no call of CUDA.
#pragma once

#include <preflight/dry_run/find/host_file.hpp>
#include <preflight/dry_run/find/kernel_code.hpp>

#include <list>
#include <utility>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// A kernel that was compiled into a program or a shared library.
struct compiled_name {
  const void* stub;
  std::string symbol;   // the driver's; empty with a profile
  std::string written;  // the descriptor's, such as "ns::scan<8>"
};

class finder {
 public:
  kernel_code in_process(const compiled_name& name, const target& gpu) {
    const std::vector<code_mapping> mappings = code_mappings();
    const auto address = reinterpret_cast<unsigned long long>(name.stub);
    const auto own = std::find_if(mappings.begin(), mappings.end(), [&](const code_mapping& m) {
      return m.begin <= address && address < m.end;
    });
    if (own == mappings.end()) return unreadable_kernel("/proc/self/maps shows no file that it is in.");
    const std::shared_ptr<host_file> file = file_of(*own, own == mappings.begin());
    if (!file->is_readable()) return unreadable_kernel(own->path() + " cannot be read.");
    const stub_symbol stub = file->stub_at(address - own->begin + own->offset);
    std::vector<candidate> found = candidates_in(file, name, stub);
    for (auto other = mappings.begin(); stub.is_elsewhere && found.empty() && other != mappings.end();
         ++other) {
      const std::shared_ptr<host_file> library = file_of(*other, false);
      if (library->may_export(stub.name.empty() ? bare_name(name.written) : std::string(stub.name)))
        found = candidates_in(library, name, stub);
    }
    if (!found.empty()) return common_code(found, gpu);
    for (const code_unit& unit : file->units) {
      const std::string fault = unit.is_listed && unit.kernels.empty() && !unit.entries.empty()
                                    ? unpack(unit.entries[0]).fault
                                    : "";
      if (!fault.empty()) return unreadable_kernel(fault);
    }
    return unreadable_kernel("its code was not found in " + own->path() +
                             (stub.name.empty() ? ", which is stripped." : "."));
  }

  // `ptx` is the source of a cubin, if that is known.
  kernel_code in_image(std::string_view image, std::string_view ptx, const std::string& symbol,
                       const target& gpu) {
    if (starts_with(image, fatbin_magic))
      return reader_.read(select_code(read_fatbin(image).entries, symbol, gpu), symbol);
    if (!starts_with(image, elf::magic))
      return reader_.read({{}, {std::string(image.substr(0, max_ptx_bytes + 1)), {}}}, symbol);
    const int sm = read_cubin(elf_file(image)).sm;
    selected_code selected =
        select_code({{code_kind::cubin, sm, "", compression::none, image, image.size()}}, symbol, gpu);
    if (!ptx.empty() && selected.machine_code) selected.ptx = {std::string(ptx), {}};
    return reader_.read(std::move(selected), symbol);
  }

  const kernel_reader& reader() const { return reader_; }

 private:
  struct candidate {
    std::shared_ptr<host_file> file;
    const code_unit* unit;
    std::string symbol;
  };

  std::shared_ptr<host_file> file_of(const code_mapping& mapping, bool is_program) {
    constexpr std::size_t max_files = 8;
    const auto known = std::find_if(files_.begin(), files_.end(),
                                    [&](const auto& each) { return each.first == mapping.file; });
    if (known != files_.end()) {
      files_.splice(files_.begin(), files_, known);
    } else {
      // A program that was rebuilt while it runs can still be read this way.
      const bool is_replaced = is_program && ends_with(mapping.file, " (deleted)");
      files_.emplace_front(mapping.file,
                           std::make_shared<host_file>(is_replaced ? "/proc/self/exe" : mapping.path()));
      files_.resize(std::min(files_.size(), max_files));
    }
    return files_.front().second;
  }

  static std::vector<candidate> candidates_in(const std::shared_ptr<host_file>& file,
                                              const compiled_name& name, const stub_symbol& stub) {
    const std::string key = kernel_key(name.symbol.empty() ? stub.name : name.symbol);
    const auto in_unit = [&](code_unit& unit, std::vector<candidate>& found) {
      const auto& kernels = unit.listed();
      const auto [first, last] =
          key.empty() ? std::pair(kernels.begin(), kernels.end()) : kernels.equal_range(key);
      for (auto each = first; each != last; ++each) {
        const bool is_it =
            key.empty() ? without_spaces(kernel_source_name(each->second)) == without_spaces(name.written)
                        : name.symbol.empty() || each->second == name.symbol;
        if (is_it) found.push_back({file, &unit, each->second});
      }
    };
    std::vector<candidate> found;
    for (code_unit& unit : file->units) {
      if (unit.address == stub.unit_address) in_unit(unit, found);
    }
    if (!found.empty() && !found[0].unit->is_relocatable) return found;
    // Relocatable code is in the file twice: as it was compiled, with its PTX, and as it was linked.
    const std::vector<candidate> own = std::exchange(found, {});
    for (code_unit& unit : file->units) in_unit(unit, found);
    // The symbols of unnamed namespaces differ from file to file, and demangle alike.
    const bool has_own_symbol = std::any_of(found.begin(), found.end(), [&](const candidate& c) {
      return !stub.name.empty() && ends_with(c.symbol, stub.name);
    });
    const auto is_other_kernel = [&](const candidate& c) {
      if (own.empty()) return has_own_symbol && !ends_with(c.symbol, stub.name);
      return c.symbol != own[0].symbol || (c.unit->is_relocatable && c.unit != own[0].unit);
    };
    // Two passes order the candidates, since std::stable_partition of libstdc++ 12 makes Clang warn.
    std::vector<candidate> relocatable_first;
    for (const bool is_relocatable : {true, false}) {
      for (const candidate& c : found) {
        if (c.unit->is_relocatable == is_relocatable && !is_other_kernel(c)) relocatable_first.push_back(c);
      }
    }
    return relocatable_first;
  }

  // Where it is not known which of several kernels runs, they must all have the same program.
  kernel_code common_code(const std::vector<candidate>& found, const target& gpu) {
    kernel_code code =
        reader_.read(select_code(found[0].unit->entries, found[0].symbol, gpu), found[0].symbol);
    for (auto other = found.begin() + 1; other != found.end(); ++other) {
      selected_code selected = select_code(other->unit->entries, other->symbol, gpu);
      if (found[0].unit->is_relocatable && !other->unit->is_relocatable && other->symbol == code.symbol &&
          !best_entry(other->unit->entries, code_kind::ptx, gpu.sm)) {
        if (selected.machine_code) kernel_reader::take_facts(*selected.machine_code, code);
        if (selected.fingerprint != 0) code.fingerprint = selected.fingerprint;
      } else if (const kernel_code twin = reader_.read(std::move(selected), other->symbol);
                 twin.why_not != code.why_not || !is_same_program(twin.lowered, code.lowered)) {
        return unreadable_kernel(
            "several files have different kernels of this name, and it is not known which one runs.");
      }
    }
    return code;
  }

  std::list<std::pair<std::string, std::shared_ptr<host_file>>> files_;  // the latest first
  kernel_reader reader_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
