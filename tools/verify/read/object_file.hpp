// One object file, with the intermediate files that nvcc kept for it. Those are read on first use.
#pragma once

#include "verify/read/host_object.hpp"
#include "verify/read/input.hpp"
#include "verify/read/intermediates.hpp"
#include "verify/read/source_index.hpp"

namespace preflight::detail::verify {

class kept_file_finder;

class object_file {
 public:
  std::string path;
  bool is_checked;  // false for a linked library's object, which is only searched for kernels and functions
  host_object host;

  object_file(const std::string& object, bool checked, std::shared_ptr<kept_file_finder> finder);

  const std::vector<device_image>& images();

  // Completes a sentence about the object. Empty if its device code could be read, or it has none.
  const std::string& why_unreadable();

  const source_index& sites();

  // The host stubs that nvcc generated, as source; empty if they were not kept.
  std::string stub_source();

  // The location of a message that has no line. nvcc's host compiler only sees a generated file.
  std::string source() const {
    return host.source.empty() || contains(host.source, ".cudafe1.") ? path : host.source;
  }

 private:
  std::vector<std::string> kept(std::string_view end);
  void load_images();

  std::shared_ptr<kept_file_finder> finder_;
  std::string why_unreadable_;
  kept_files kept_;
  bool tried_images_ = false;
  std::vector<device_image> images_;
  bool tried_sites_ = false;
  source_index sites_;
};

using object_files = std::deque<object_file>;

object_files read_objects(const std::vector<std::string>& paths, const std::vector<std::string>& linked = {},
                          const std::vector<std::string>& keep_folders = {});

// Completes a sentence about an object. It drops the word "error", which would mislead in a warning.
std::string needs_damaged_file(const bad_input& error);

}  // namespace preflight::detail::verify
