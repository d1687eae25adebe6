// Reads the device code in the files that `nvcc --keep` left for one object.
#pragma once

#include <preflight/binary/cubin.hpp>
#include <preflight/binary/fatbin.hpp>

#include <memory>

#include "verify/read/ptx_behaviour.hpp"

namespace preflight::detail::verify {

struct kept_files {
  std::vector<std::string> paths;  // those of one compilation, the newest first

  std::vector<std::string> ending_in(std::string_view end) const {
    std::vector<std::string> found;
    for (const std::string& path : paths) {
      if (ends_with(path, end)) found.push_back(path);
    }
    return found;
  }
};

struct ptx_file : ptx_module {
  std::map<const ptx_function*, ptx_behaviour> behaviours;
};

// One file's device code for one architecture.
struct device_image {
  int sm = 0;
  std::string architecture;  // "sm_90a"
  std::shared_ptr<const ptx_file> ptx;
  std::unique_ptr<const cubin> machine;  // null if only PTX was built
};

// Takes ".compute_90" and ".sm_90a" off the end.
std::string_view without_tag(std::string_view name, std::string_view tag);

ptx_file parse_ptx(std::string_view text);

// The fatbin says what was built, so files left from an earlier list of architectures are passed over.
std::vector<device_image> read_images(const std::vector<fatbin_entry>& entries, const kept_files& kept);

}  // namespace preflight::detail::verify
