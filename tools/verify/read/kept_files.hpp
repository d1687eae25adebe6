// Finds the files that `nvcc --keep` left for an object.
#pragma once

#include <map>

#include "verify/read/input.hpp"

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

// Takes ".compute_90" and ".sm_90a" off the end.
inline std::string_view without_tag(std::string_view name, std::string_view tag) {
  const std::size_t dot = name.rfind('.');
  return dot != std::string_view::npos && starts_with(name.substr(dot), tag) ? name.substr(0, dot) : name;
}

// Many objects may share a folder, so each folder is listed once and each fatbin hashed once.
class kept_file_finder {
 public:
  explicit kept_file_finder(std::vector<std::string> folders) : given_folders_(std::move(folders)) {}

  // Only files whose fatbin is the very one in the object are trusted. After a compiler cache's hit, or a
  // second source of the same name, those that lie in the folder can be another compilation's.
  kept_files find(std::string_view fatbin, const std::string& object) {
    std::vector<std::string> folders = given_folders_;
    folders.insert(folders.end(), {object + ".keep", folder_of(object), "."});
    bool saw_others = false;
    for (const std::string& folder : folders) {
      listing& files = listing_of(ends_with(folder, "/") ? folder : folder + "/");
      saw_others = saw_others || !files.fatbins_by_size.empty();
      // The object pads it to a multiple of 8 bytes.
      for (std::size_t padding = 0; padding < std::min<std::size_t>(8, fatbin.size()); ++padding) {
        const std::string path = path_of(fatbin.substr(0, fatbin.size() - padding), files);
        if (path.empty()) continue;
        std::multimap<long long, std::string> by_age;
        for (const std::string& other : files.by_stem[path.substr(0, path.rfind('.'))])
          by_age.emplace(-modified_at(other), other);
        kept_files kept;
        for (const auto& [age, other] : by_age) kept.paths.push_back(other);
        return kept;
      }
    }
    throw unknown_format(saw_others ? "does not match the files that nvcc kept, which are stale or damaged; "
                                      "recompile it past any compiler cache"
                                    : "has none of the files of nvcc --keep; recompile it with that flag and "
                                      "past any compiler cache");
  }

 private:
  struct listing {
    std::map<std::size_t, std::vector<std::string>> fatbins_by_size;  // until they are hashed
    std::map<std::size_t, std::string> fatbin_by_hash;
    std::map<std::string, std::vector<std::string>> by_stem;
  };

  listing& listing_of(const std::string& folder) {
    const auto [known, is_new] = listings_.try_emplace(folder);
    listing& files = known->second;
    for (const std::string& name : is_new ? names_in(folder) : std::vector<std::string>{}) {
      const std::string path = folder + name;
      struct stat status = {};
      if (ends_with(name, ".fatbin") && stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode))
        files.fatbins_by_size[status.st_size].push_back(path);
      for (const std::string_view end : {".cubin", ".ptx", ".cpp4.ii", ".cudafe1.stub.c"}) {
        if (!ends_with(name, end)) continue;
        const std::string whole = path.substr(0, path.size() - end.size());
        const std::string stem(without_tag(without_tag(whole, ".sm_"), ".compute_"));
        files.by_stem[stem].push_back(path);
        if (stem != whole) files.by_stem[whole].push_back(path);  // a source may be named "a.sm_90.cu"
      }
    }
    return files;
  }

  // Empty if no file holds these bytes.
  static std::string path_of(std::string_view fatbin, listing& files) {
    const auto unhashed = files.fatbins_by_size.find(fatbin.size());
    if (unhashed == files.fatbins_by_size.end()) return {};
    const std::hash<std::string_view> hash;
    for (const std::string& path : unhashed->second)
      files.fatbin_by_hash.emplace(parse_file(path, hash), path);
    unhashed->second.clear();
    const auto found = files.fatbin_by_hash.find(hash(fatbin));
    return found == files.fatbin_by_hash.end() ? "" : found->second;
  }

  std::vector<std::string> given_folders_;
  std::map<std::string, listing> listings_;
};

}  // namespace preflight::detail::verify
