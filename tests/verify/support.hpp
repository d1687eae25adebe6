// Runs the gate in this process, on the compiled fixtures or on a scratch copy of them.
#pragma once

#include <doctest/doctest.h>
#include <unistd.h>

#include <cstdlib>

#include "verify/check/gate.hpp"
#include "verify/report/report.hpp"

#if !defined(FIXTURE_OBJECTS)
#define FIXTURE_OBJECTS ""
#define FIXTURE_SOURCES ""
#endif

namespace detail = preflight::detail;
namespace verify = preflight::detail::verify;

inline std::string messages_of(const std::vector<verify::diagnostic>& diagnostics) {
  std::string all;
  for (const verify::diagnostic& diagnostic : diagnostics) all += verify::as_compiler_message(diagnostic);
  return all;
}

struct gate_run {
  explicit gate_run(const std::vector<std::string>& paths, bool is_strict = false,
                    const verify::gate_options& options = {false, true})
      : objects(verify::read_objects(paths)), index(objects) {
    verify::diagnostic_list found(is_strict);
    result = verify::run_gate(index, options, found);
    diagnostics = found.sorted();
  }

  static std::vector<std::string> fixtures(const std::string& build) {
    return {FIXTURE_OBJECTS "/" + build + "/claims.o", FIXTURE_OBJECTS "/" + build + "/other/claims.o"};
  }
  static gate_run of_fixtures(const std::string& build) { return gate_run(fixtures(build)); }

  std::string messages() const { return messages_of(diagnostics); }

  verify::object_files objects;
  verify::kernel_index index;
  verify::gate_result result;
  std::vector<verify::diagnostic> diagnostics;
};

// A copy of one fixture's object and kept files, to damage. The source is left out, since it is slow to read.
class scratch_copy {
 public:
  explicit scratch_copy(const std::string& fixture) : folder_(FIXTURE_OBJECTS "/scratch-XXXXXX") {
    REQUIRE(mkdtemp(folder_.data()) != nullptr);
    const std::string original = FIXTURE_OBJECTS "/" + fixture;
    put("claims.o", verify::read_file(original));
    for (const std::string& name : verify::names_in(original + ".keep")) {
      if (name[0] != '.' && name != "claims.cpp4.ii")
        put(name, verify::read_file(detail::joined(original, ".keep/", name)));
    }
  }
  scratch_copy(const scratch_copy&) = delete;
  scratch_copy& operator=(const scratch_copy&) = delete;
  ~scratch_copy() {
    for (const std::string& name : verify::names_in(folder_)) remove(name);
    rmdir(folder_.c_str());
  }

  std::string path(const std::string& name) const { return folder_ + "/" + name; }
  std::string get(const std::string& name) const { return verify::read_file(path(name)); }
  void remove(const std::string& name) const { unlink(path(name).c_str()); }
  gate_run run() const { return gate_run({path("claims.o")}); }

  void put(const std::string& name, const std::string& bytes) const {
    REQUIRE(detail::write_file(path(name), bytes) == 0);
  }

 private:
  std::string folder_;
};

#define CHECK_CONTAINS(text, part) CHECK_MESSAGE(detail::contains(text, part), std::string(text))
