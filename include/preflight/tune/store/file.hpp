// Reads a tuning file, and replaces one atomically, so that no crash or other process can corrupt it.
#pragma once

#include <preflight/tune/store/format.hpp>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

inline constexpr std::size_t max_file_bytes = std::size_t{16} << 20;

[[noreturn]] inline void throw_errno(const char* action, int number) {
  throw bad_file(joined("cannot be ", action, ": ", std::generic_category().message(number)));
}

// Only regular files are accepted: opening a pipe would block, and renaming over a device would remove it.
inline std::string read_results_file(const std::string& path) {
  struct stat found = {};
  if (stat(path.c_str(), &found) != 0) throw_errno("read", errno);
  if (!S_ISREG(found.st_mode)) throw bad_file("is not a regular file");
  std::string text;
  const int failure = append_file(path, text, max_file_bytes);
  if (failure == EFBIG) throw bad_file(joined("is over the limit of ", mebibytes(max_file_bytes)));
  if (failure != 0) throw_errno("read", failure);
  return text;
}

// Writes "<path>.saving" and renames it. That file is also the lock, so no lock file is left behind, and the
// next save takes over one whose process died.
class file_replacement {
 public:
  explicit file_replacement(const std::string& path)
      : path_(resolve_links(path)), temporary_path_(path_ + ".saving") {
    if (path_.empty()) throw_errno("written", ENOENT);
    while (!lock_temporary()) {
    }
  }
  file_replacement(const file_replacement&) = delete;
  file_replacement& operator=(const file_replacement&) = delete;
  ~file_replacement() {
    if (!is_renamed_) unlink(temporary_path_.c_str());
  }

  // Empty if there is no file yet.
  std::string old_text() const { return access(path_.c_str(), F_OK) == 0 ? read_results_file(path_) : ""; }

  void commit(const std::string& text) {
    if (text.size() > max_file_bytes)
      throw bad_file(joined("would grow over the limit of ", mebibytes(max_file_bytes)));
    const int temporary = fileno(temporary_.get());
    struct stat old = {};
    if (stat(path_.c_str(), &old) == 0) {
      if (access(path_.c_str(), W_OK) != 0) throw_errno("written", errno);
      fchmod(temporary, old.st_mode & 0777);
    }
    is_renamed_ = ftruncate(temporary, 0) == 0 &&
                  std::fwrite(text.data(), 1, text.size(), temporary_.get()) == text.size() &&
                  std::fflush(temporary_.get()) == 0 && fsync(temporary) == 0 &&
                  std::rename(temporary_path_.c_str(), path_.c_str()) == 0;
    if (!is_renamed_) throw_errno("written", errno);
  }

 private:
  // Closing alone would not unlock the file, if another thread has forked a child that shares the lock.
  struct closer {
    void operator()(std::FILE* file) const {
      flock(fileno(file), LOCK_UN);
      static_cast<void>(std::fclose(file));
    }
  };

  static std::string resolve_links(const std::string& path) {
    char resolved[PATH_MAX];
    return realpath(path.c_str(), resolved) ? resolved : path;
  }

  // False if the process that held the lock has renamed or removed that file meanwhile.
  bool lock_temporary() {
    temporary_.reset();
    const int temporary = open(temporary_path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (temporary >= 0) temporary_.reset(fdopen(temporary, "r+b"));
    if (!temporary_) throw_errno("written", errno);
    if (flock(temporary, LOCK_EX) != 0) {
      if (errno != EINTR) throw_errno("locked", errno);
      return false;
    }
    struct stat held = {};
    struct stat named = {};
    return fstat(temporary, &held) == 0 && stat(temporary_path_.c_str(), &named) == 0 &&
           held.st_ino == named.st_ino;
  }

  std::string path_;
  std::string temporary_path_;
  std::unique_ptr<std::FILE, closer> temporary_;
  bool is_renamed_ = false;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
