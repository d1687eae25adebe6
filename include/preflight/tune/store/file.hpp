// Reads a file of results, and replaces one so that no other process, and no crash, can leave it broken.
#pragma once

#include <preflight/tune/store/format.hpp>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

inline constexpr std::size_t most_file_bytes = std::size_t{16} << 20;

[[noreturn]] inline void refuse_for(const char* action, int number) {
  throw bad_file(joined("cannot be ", action, ": ", std::generic_category().message(number)));
}

// Opening a pipe would wait for ever, and renaming over a device would remove it.
inline std::string read_results_file(const std::string& path) {
  struct stat found = {};
  if (stat(path.c_str(), &found) != 0) refuse_for("read", errno);
  if (!S_ISREG(found.st_mode)) throw bad_file("is not a regular file");
  std::string text;
  const int failure = append_file(path, text, most_file_bytes);
  if (failure == EFBIG) throw bad_file(joined("is over the limit of ", mebibytes(most_file_bytes)));
  if (failure != 0) refuse_for("read", failure);
  return text;
}

// The new text goes to "<path>.saving", which is then renamed. That file is also the lock, so none is left
// behind, and the next save takes over one whose process died.
class file_replacement {
 public:
  explicit file_replacement(const std::string& path)
      : path_(behind_links(path)), draft_path_(path_ + ".saving") {
    if (path_.empty()) refuse_for("written", ENOENT);
    while (!lock_draft()) {
    }
  }
  file_replacement(const file_replacement&) = delete;
  file_replacement& operator=(const file_replacement&) = delete;
  ~file_replacement() {
    if (!is_renamed_) unlink(draft_path_.c_str());
  }

  // Empty if there is no file yet.
  std::string old_text() const { return access(path_.c_str(), F_OK) == 0 ? read_results_file(path_) : ""; }

  void commit(const std::string& text) {
    if (text.size() > most_file_bytes)
      throw bad_file(joined("would grow over the limit of ", mebibytes(most_file_bytes)));
    const int draft = fileno(draft_.get());
    struct stat old = {};
    if (stat(path_.c_str(), &old) == 0) {
      if (access(path_.c_str(), W_OK) != 0) refuse_for("written", errno);
      fchmod(draft, old.st_mode & 0777);
    }
    is_renamed_ = ftruncate(draft, 0) == 0 &&
                  std::fwrite(text.data(), 1, text.size(), draft_.get()) == text.size() &&
                  std::fflush(draft_.get()) == 0 && fsync(draft) == 0 &&
                  std::rename(draft_path_.c_str(), path_.c_str()) == 0;
    if (!is_renamed_) refuse_for("written", errno);
  }

 private:
  // A child that another thread forked shares the lock, and closing alone would leave it held.
  struct closer {
    void operator()(std::FILE* file) const {
      flock(fileno(file), LOCK_UN);
      static_cast<void>(std::fclose(file));
    }
  };

  static std::string behind_links(const std::string& path) {
    char resolved[PATH_MAX];
    return realpath(path.c_str(), resolved) ? resolved : path;
  }

  // False if the process that held the lock has renamed or removed that file meanwhile.
  bool lock_draft() {
    draft_.reset();
    const int draft = open(draft_path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (draft >= 0) draft_.reset(fdopen(draft, "r+b"));
    if (!draft_) refuse_for("written", errno);
    if (flock(draft, LOCK_EX) != 0) {
      if (errno != EINTR) refuse_for("locked", errno);
      return false;
    }
    struct stat held = {};
    struct stat named = {};
    return fstat(draft, &held) == 0 && stat(draft_path_.c_str(), &named) == 0 && held.st_ino == named.st_ino;
  }

  std::string path_;
  std::string draft_path_;
  std::unique_ptr<std::FILE, closer> draft_;
  bool is_renamed_ = false;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
