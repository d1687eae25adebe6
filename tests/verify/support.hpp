// Runs the gate in this process, on the compiled fixtures or on a scratch copy of them.
#pragma once

#include <doctest/doctest.h>
#include <unistd.h>

#include <cstdlib>

#include "verify/report/entries.hpp"

#if !defined(FIXTURE_OBJECTS)
#define FIXTURE_OBJECTS ""
#define FIXTURE_SOURCES ""
#endif

namespace detail = preflight::detail;
namespace verify = preflight::detail::verify;

inline std::string messages_of(const std::vector<verify::finding>& findings) {
  std::string all;
  for (const verify::finding& finding : findings) all += verify::compiler_form(finding);
  return all;
}

struct gate_run {
  explicit gate_run(const std::vector<std::string>& objects, bool is_strict = false,
                    const verify::gate_rules& rules = {false, true})
      : units(verify::read_units(objects)), code(units) {
    verify::finding_list found(is_strict);
    result = verify::gate(code, rules, found).run();
    findings = found.in_order();
  }

  static std::vector<std::string> fixtures(const std::string& build) {
    return {FIXTURE_OBJECTS "/" + build + "/claims.o", FIXTURE_OBJECTS "/" + build + "/other/claims.o"};
  }
  static gate_run of_fixtures(const std::string& build) { return gate_run(fixtures(build)); }

  std::string messages() const { return messages_of(findings); }

  verify::unit_list units;
  verify::program code;
  verify::gate_result result;
  std::vector<verify::finding> findings;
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
        put(name, verify::read_file(preflight::detail::joined(original, ".keep/", name)));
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
    std::FILE* const file = std::fopen(path(name).c_str(), "wb");
    REQUIRE(file != nullptr);
    const std::size_t written = std::fwrite(bytes.data(), 1, bytes.size(), file);
    REQUIRE((std::fclose(file) == 0 && written == bytes.size()));
  }

 private:
  std::string folder_;
};

#define CHECK_CONTAINS(text, part) CHECK_MESSAGE(detail::contains(text, part), std::string(text))
