// One object file, with what nvcc kept of it. The kept files are read only when something needs them.
#pragma once

#include <deque>

#include "verify/read/host_object.hpp"
#include "verify/read/intermediates.hpp"
#include "verify/read/lambda_names.hpp"
#include "verify/read/source_scanner.hpp"

namespace preflight::detail::verify {

// Completes a sentence about an object. The word "error" would pass for one in a warning.
inline std::string needs_damaged_file(const bad_input& error) {
  std::string why = error.what();
  erase_all(why, " error:");
  return joined("needs a file that cannot be used (", why, ")");
}

class unit {
 public:
  std::string path;
  bool is_judged;  // false for a linked library's object, which is only searched for kernels and functions
  host_object host;

  unit(const std::string& object, bool judged, std::shared_ptr<kept_file_finder> finder)
      : path(object), is_judged(judged), finder_(std::move(finder)) {
    try {
      host = parse_file(path, parse_host_object);
    } catch (const unknown_format& why) {
      why_unread_ = why.what();
    }
    if (host.is_from_clang_cuda) why_unread_ = "was compiled by Clang, and only nvcc's output can be read";
  }

  const std::vector<device_image>& images() {
    if (!std::exchange(tried_images_, true) && why_unread_.empty() && !host.fatbin.empty()) load_images();
    return images_;
  }

  // Completes a sentence about the object; empty if its device code, if any, could be read.
  const std::string& why_unread() {
    images();
    return why_unread_;
  }

  const source_index& sites() {
    if (std::exchange(tried_sites_, true)) return sites_;
    const std::vector<std::string> sources = kept(".cpp4.ii");
    if (!sources.empty()) sites_ = parse_file(sources.front(), index_source);
    return sites_;
  }

  lambda_types lambdas() {
    const std::vector<std::string> stubs = kept(".cudafe1.stub.c");
    return stubs.empty() ? lambda_types{} : parse_file(stubs.front(), parse_lambda_types);
  }

  // For a message with no better place. nvcc's host compiler only sees a generated file.
  std::string source() const {
    return host.source.empty() || contains(host.source, ".cudafe1.") ? path : host.source;
  }

 private:
  std::vector<std::string> kept(std::string_view end) {
    images();
    return kept_.ending_in(end);
  }

  void load_images() {
    std::vector<fatbin_entry> entries;
    try {
      try {
        entries = sound(read_fatbin(host.fatbin)).entries;
      } catch (const bad_input& error) {
        throw bad_input(joined(path, ": error: ", error.what()));
      }
      kept_ = finder_->find(host.fatbin, path);
      images_ = read_images(entries, kept_);
    } catch (const unknown_format& why) {
      why_unread_ = why.what();
    } catch (const bad_input& error) {
      why_unread_ = needs_damaged_file(error);
      throw;
    }
  }

  std::shared_ptr<kept_file_finder> finder_;
  std::string why_unread_;
  kept_files kept_;
  bool tried_images_ = false;
  std::vector<device_image> images_;
  bool tried_sites_ = false;
  source_index sites_;
};

using unit_list = std::deque<unit>;

inline unit_list read_units(const std::vector<std::string>& objects,
                            const std::vector<std::string>& linked = {},
                            const std::vector<std::string>& keep_folders = {}) {
  const auto finder = std::make_shared<kept_file_finder>(keep_folders);
  unit_list units;
  std::set<std::string> seen;
  for (const std::string& path : objects) {
    if (seen.insert(path).second) units.emplace_back(path, true, finder);
  }
  for (const std::string& path : linked) {
    // In a cycle of static libraries one is built first. What it needs of the others is then not verified.
    if (modified_at(path) >= 0 && seen.insert(path).second) units.emplace_back(path, false, finder);
  }
  return units;
}

}  // namespace preflight::detail::verify
