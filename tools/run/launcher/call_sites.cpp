#include "run/launcher/call_sites.hpp"

#include <preflight/binary/elf.hpp>
#include <preflight/binary/mapped_file.hpp>
#include <preflight/binary/symbol.hpp>

#include <map>

#include "run/launcher/processes.hpp"
#include "run/libraries.hpp"

namespace preflight::detail::run {
namespace {

struct source_frame {
  std::string function;  // "ns::f", or empty
  std::string place;     // "/path/solver.cu:41", or empty
};

// Where DWARF 5 leaves a line in its first file, addr2line 2.40 names the compiled one, which is nvcc's
// "tmpxft_0018f1_000000-6_solver.cudafe1.cpp".
std::string source_place(std::string_view place) {
  const std::size_t generated = place.rfind(".cudafe1.cpp:");
  if (generated == std::string_view::npos) return std::string(place);
  std::string_view stem = place.substr(0, std::min(generated, place.find(".compute_")));
  if (starts_with(stem, "tmpxft_")) stem.remove_prefix(stem.find('_', stem.find('-')) + 1);
  return joined(stem, ".cu", place.substr(place.rfind(':')));
}

bool is_python_binding(const std::string& file) {
  return contains(file, "/cupy") || contains(file, "/pycuda") || contains(file, "/cuda/bindings/") ||
         contains(file, "/.triton/") ||
         starts_with_any(file_name_of(file), {"libffi", "_ctypes", "cuda_utils", "__triton_launcher"});
}

// What nvcc generates between a kernel's host function and cudart.
bool is_launch_stub(const source_frame& frame) {
  return contains(frame.function, "__device_stub_") || contains(frame.place, ".stub.c:");
}

bool is_launch_wrapper(const source_frame& frame) {
  const std::string& function = frame.function;
  const bool is_cudart = starts_with(function, "cuda") && function.size() > 4 && function[4] >= 'A' &&
                         function[4] <= 'Z' && frame.place.empty();
  return function.empty() || is_cudart || is_launch_stub(frame) || is_from_template_library(function) ||
         starts_with_any(function, {"__cuda", "libcudart_static", "cudart::"}) ||
         contains(frame.place, "/cuda_runtime.h:") || contains(frame.place, "/include/crt/") ||
         contains(frame.place, "/include/preflight/") || contains(frame.place, "/preflight.cuh:") ||
         contains(frame.place, "/thrust/") || contains(frame.place, "/cub/");
}

bool is_in_function(const std::string& file, counter address) {
  static std::map<std::string, std::map<counter, counter>> by_file;  // from each function's start to its end
  const auto [known, is_new] = by_file.try_emplace(file);
  std::map<counter, counter>& ends = known->second;
  if (is_new) {
    const mapped_file mapped(file);
    elf_file read(mapped.bytes());
    read.add_exported_symbols();
    for (const elf_symbol& each : read.symbols) {
      if (each.type == elf::function_symbol && each.size != 0) ends[each.value] = each.value + each.size;
    }
  }
  const auto after = ends.upper_bound(address);
  return after != ends.begin() && address < std::prev(after)->second;
}

// The innermost inlined call first. All of the site's addresses in that file are asked for at once, since
// reading a large library's symbols takes seconds.
const std::vector<source_frame>& frames_at(const shared_records& records, const site_row& row, int index) {
  const std::string file = records.string_at(row.frames[index].file);
  static std::map<std::string, std::map<counter, std::vector<source_frame>>> by_file;
  auto& in_file = by_file[file];
  const counter wanted = row.frames[index].address;
  if (in_file.count(wanted) != 0) return in_file[wanted];
  std::vector<std::string> command{"addr2line", "-afi", "-e", file};
  for (int i = 0; i < std::min(row.depth, max_frames); ++i) {
    text address;
    address.add("0x%llx", row.frames[i].address);
    if (row.frames[i].file.at == row.frames[index].file.at) command.emplace_back(address.c_str());
  }
  const std::string output = output_of(command);
  std::string_view rest = output;
  const auto next_line = [&] { return std::string(take_line(rest)); };
  while (starts_with(rest, "0x")) {
    const counter address = std::strtoull(next_line().c_str(), nullptr, 16);
    std::vector<source_frame>& frames = in_file[address];
    for (frames.clear(); !rest.empty() && !starts_with(rest, "0x");) {
      const std::string function = next_line();
      const std::string place = next_line();
      const bool has_line = !starts_with(place, "??") && !ends_with(place, ":?") && !ends_with(place, ":0");
      // With no line, addr2line names the last symbol before the address, however far that is.
      const bool is_known = function != "??" && (has_line || is_in_function(file, address));
      frames.push_back({!is_known ? "" : kernel_source_name(function.substr(0, function.find('.'))),
                        has_line ? place.substr(0, place.find(" (discriminator")) : ""});
    }
  }
  return in_file[wanted];
}

}  // namespace

resolved_site resolve_call_site(const shared_records& records, int site, const std::string& symbol) {
  if (site <= 0 || static_cast<unsigned>(site) >= records.sites.size()) return {};
  const site_row& row = records.sites.rows[site];
  resolved_site found;
  if (row.python_line != 0) {
    found.line = {records.string_at(row.python_file), row.python_line};
    found.suffix = joined(" at ", file_name_of(found.line.file), ":", row.python_line);
    return found;
  }
  bool is_in_preflight = false;
  bool has_passed_stub = false;
  bool follows_stub = false;
  bool follows_nameless = false;  // in a stripped file, the launch may be in any of those frames
  for (int i = 0; i < std::min(row.depth, max_frames); ++i) {
    const std::string file = records.string_at(row.frames[i].file);
    if (is_cuda_itself(file) || is_nvidia_library(file) || is_python_binding(file)) continue;
    if (starts_with_any(file_name_of(file), {"python", "libpython", "libc.so", "libc-"})) break;
    const std::vector<source_frame>& frames = frames_at(records, row, i);
    for (const source_frame& frame : frames) {
      const std::string& function = frame.function;
      if (!is_in_preflight && starts_with(function, "preflight::"))
        found.is_retried_by_preflight = ends_with(function, "::enqueue");
      is_in_preflight |= starts_with(function, "preflight::");
      follows_stub = follows_stub || is_launch_stub(frame);
      const bool is_indirect = std::exchange(follows_nameless, function.empty());
      if (is_launch_wrapper(frame)) continue;
      // addr2line may give an inlined function the name of the one around it.
      const bool is_misnamed =
          &frame == frames.data() && frames.size() > 1 && function == frames.back().function;
      if (((follows_stub && is_misnamed) || bare_name(function) == bare_name(kernel_source_name(symbol))) &&
          !std::exchange(has_passed_stub, true))
        continue;
      if (function == "_start") return found;
      found.suffix = !frame.place.empty() ? joined(" at ", source_place(file_name_of(frame.place)))
                                          : joined(" in ", is_indirect ? "a call from " : "",
                                                   shortened(function), " (", file_name_of(file), ")");
      if (const std::size_t colon = frame.place.rfind(':'); colon != std::string::npos) {
        const std::string folder = frame.place.substr(0, frame.place.rfind('/') + 1);
        const std::string place = folder + source_place(file_name_of(frame.place));
        std::string_view number = std::string_view(frame.place).substr(colon + 1);
        found.line = {place.substr(0, place.rfind(':')), static_cast<int>(take_number(number))};
      }
      return found;
    }
  }
  return found;
}

}  // namespace preflight::detail::run
