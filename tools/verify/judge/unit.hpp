// One object file, with what nvcc kept of it. The kept files are read only when something needs them.
#pragma once

#include <deque>

#include "verify/read/host_object.hpp"
#include "verify/read/intermediates.hpp"
#include "verify/read/lambda_names.hpp"
#include "verify/read/source_index.hpp"

namespace preflight::detail::verify {

class unit {
 public:
  std::string path;
  bool is_judged;  // false for a linked library's object, which is only searched for kernels and functions
  host_object host;

  unit(const std::string& object, bool judged, std::vector<std::string> keep_folders)
      : path(object), is_judged(judged), folders_(std::move(keep_folders)) {
    folders_.insert(folders_.end(), {path + ".keep", folder_of(path), "."});
    try {
      host = parse_file(path, parse_host_object);
    } catch (const unknown_format& why) {
      is_opaque_ = true;
      why_unread_ = why.what();
    }
    if (host.is_from_clang_cuda) why_unread_ = "was compiled by Clang, and only nvcc's output can be read";
  }

  // Whether the object's format is not known, so that not even its descriptors were read.
  bool is_opaque() const { return is_opaque_; }

  const std::vector<device_image>& images() {
    if (!tried_images_ && why_unread_.empty() && !host.fatbin.empty()) load_images();
    tried_images_ = true;
    return images_;
  }

  // Completes a sentence about the object; empty if its device code, if any, could be read.
  const std::string& why_unread() {
    images();
    return why_unread_;
  }

  const source_index& sites() {
    const std::vector<std::string> sources = kept(".cpp4.ii");
    if (!tried_sites_ && !sources.empty()) sites_ = parse_file(sources.front(), index_source);
    tried_sites_ = true;
    return sites_;
  }

  std::vector<lambda_type> lambdas() {
    const std::vector<std::string> stubs = kept(".cudafe1.stub.c");
    return stubs.empty() ? std::vector<lambda_type>{} : parse_file(stubs.front(), parse_lambda_types);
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
      kept_ = find_kept_files(host.fatbin, folders_);
      images_ = read_images(entries, kept_);
    } catch (const unknown_format& why) {
      why_unread_ = why.what();
    }
  }

  std::vector<std::string> folders_;
  bool is_opaque_ = false;
  std::string why_unread_;
  kept_files kept_;
  bool tried_images_ = false;
  std::vector<device_image> images_;
  bool tried_sites_ = false;
  source_index sites_;
};

using unit_list = std::deque<unit>;

}  // namespace preflight::detail::verify
