// A path in a folder of its own, which is removed afterwards.
#pragma once

#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

inline std::string text_of_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>()};
}

struct scratch_file {
  scratch_file() {
    REQUIRE(mkdtemp(folder.data()) != nullptr);
    path = folder + "/results.json";
  }
  explicit scratch_file(const std::string& text) : scratch_file() {
    std::ofstream(path, std::ios::binary) << text;
  }
  scratch_file(const scratch_file&) = delete;
  scratch_file& operator=(const scratch_file&) = delete;
  ~scratch_file() { std::filesystem::remove_all(folder); }

  std::string folder = std::filesystem::temp_directory_path() / "preflight tuning XXXXXX";
  std::string path;
};
