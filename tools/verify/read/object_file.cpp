#include "verify/read/object_file.hpp"

#include <preflight/binary/symbol.hpp>

#include <utility>

namespace preflight::detail::verify {
namespace {

std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash + 1);
}

}  // namespace

// Many objects may share a folder, so each folder is listed once and each fatbin hashed once.
class kept_file_finder {
 public:
  explicit kept_file_finder(std::vector<std::string> folders) : given_folders_(std::move(folders)) {}

  // Only files whose fatbin equals the one in the object are trusted. After a compiler cache's hit, or a
  // second source of the same name, those in the folder can be another compilation's.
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

object_file::object_file(const std::string& object, bool checked, std::shared_ptr<kept_file_finder> finder)
    : path(object), is_checked(checked), finder_(std::move(finder)) {
  try {
    host = parse_file(path, parse_host_object);
  } catch (const unknown_format& why) {
    why_unreadable_ = why.what();
  }
  if (host.is_from_clang_cuda) why_unreadable_ = "was compiled by Clang, and only nvcc's output can be read";
}

const std::vector<device_image>& object_file::images() {
  if (!std::exchange(tried_images_, true) && why_unreadable_.empty() && !host.fatbin.empty()) load_images();
  return images_;
}

const std::string& object_file::why_unreadable() {
  images();
  return why_unreadable_;
}

const source_index& object_file::sites() {
  if (std::exchange(tried_sites_, true)) return sites_;
  const std::vector<std::string> sources = kept(".cpp4.ii");
  if (!sources.empty()) sites_ = parse_file(sources.front(), index_source);
  return sites_;
}

std::string object_file::stub_source() {
  const std::vector<std::string> stubs = kept(".cudafe1.stub.c");
  return stubs.empty() ? ""
                       : parse_file(stubs.front(), [](std::string_view text) { return std::string(text); });
}

std::vector<std::string> object_file::kept(std::string_view end) {
  images();
  return kept_.ending_in(end);
}

void object_file::load_images() {
  std::vector<fatbin_entry> entries;
  try {
    try {
      entries = checked_read(read_fatbin(host.fatbin)).entries;
    } catch (const bad_input& error) {
      throw bad_input(joined(path, ": error: ", error.what()));
    }
    kept_ = finder_->find(host.fatbin, path);
    images_ = read_images(entries, kept_);
  } catch (const unknown_format& why) {
    why_unreadable_ = why.what();
  } catch (const bad_input& error) {
    why_unreadable_ = needs_damaged_file(error);
    throw;
  }
}

object_files read_objects(const std::vector<std::string>& paths, const std::vector<std::string>& linked,
                          const std::vector<std::string>& keep_folders) {
  const auto finder = std::make_shared<kept_file_finder>(keep_folders);
  object_files objects;
  std::set<std::string> seen;
  for (const std::string& path : paths) {
    if (seen.insert(path).second) objects.emplace_back(path, true, finder);
  }
  for (const std::string& path : linked) {
    // In a cycle of static libraries one is built first. What it needs of the others is then not verified.
    if (modified_at(path) >= 0 && seen.insert(path).second) objects.emplace_back(path, false, finder);
  }
  return objects;
}

std::string needs_damaged_file(const bad_input& error) {
  std::string why = error.what();
  erase_all(why, " error:");
  return joined("needs a file that cannot be used (", why, ")");
}

}  // namespace preflight::detail::verify
