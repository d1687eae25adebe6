// Reads and runs kernels of (pointer, pointer, int) whose launches are comments:
//
//     // launch: grid=2 block=64 null [508] 0 -> what is expected
//
// tools/print/launch_text.hpp has that syntax.
#pragma once

#include <preflight/binary/ptx.hpp>
#include <print/launch_text.hpp>

#include <filesystem>
#include <optional>
#include <regex>

#include "dry_run/ptx/loaded_ptx.hpp"

#ifndef CASE_SOURCES
#define CASE_SOURCES "."
#define CASE_BUILDS "."
#endif

namespace cases {

struct expectation {
  int line;
  std::string kind;
  std::string array;
  std::vector<std::string> verdicts;
};

struct test_case {
  std::string kernel;
  std::vector<std::string> launches;
  std::vector<expectation> expected;
};

inline std::string contents_of(const std::string& path) {
  std::string text;
  REQUIRE_MESSAGE(pf::detail::append_file(path, text) == 0, path);
  return text;
}

inline std::vector<std::string> split_at(const std::string& text, const char* pattern) {
  const std::regex separator(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), separator, -1), {}};
}

inline std::vector<test_case> read_cases(const std::string& source) {
  const std::regex launch("^// launch: (.*)");
  const std::regex kernel(R"((?:__global__ void|\.entry) (\w+))");
  const std::regex verdicts(R"((?://|;) (read|write|atomic|call)(?: of ([^:]+))?: ([^;]+))");
  std::vector<test_case> all;
  int number = 0;
  for (const std::string& line : split_at(source, "\n")) {
    ++number;
    std::smatch found;
    if (std::regex_search(line, found, launch)) {
      if (all.empty() || !all.back().kernel.empty()) all.emplace_back();
      all.back().launches.push_back(found[1]);
    }
    if (all.empty()) continue;
    if (std::regex_search(line, found, kernel)) all.back().kernel = found[1];
    for (std::sregex_iterator each(line.begin(), line.end(), verdicts), end; each != end; ++each)
      all.back().expected.push_back({number, (*each)[1], (*each)[2], split_at((*each)[3], ", ")});
  }
  return all;
}

template <class... Traits>
pf::dry_report run_case(std::string ptx, const std::string& kernel, const std::string& text) {
  static const auto signature =
      pf::detail::read_ptx(".version 8.0\n.entry any(.param .u64 a, .param .u64 b, .param .u32 n) { ret; }");
  const pf::detail::tools::text_launch launch =
      pf::detail::tools::parse_launch(text, signature.functions.at("any").parameters);
  const auto pointer = [&](std::size_t index) -> char* {
    const auto& given = launch.arguments.at(index);
    return given.length < 0 ? nullptr
                            : pf::pretend<char>(given.length).data() + static_cast<long long>(given.bits);
  };
  const auto lengths = [](const unsigned* n) { return dim3(n[0], n[1], n[2]); };
  ptx.replace(ptx.find(".entry " + kernel + "(") + std::strlen(".entry "), kernel.size(), "subject");
  // Reading the PTX takes longer than a launch, and a kernel's launches come one after another.
  const auto load = [&] { return load_subject<void(char*, char*, int), Traits...>(ptx, {8, 8, 4}); };
  static std::string loaded_ptx;
  static std::optional<decltype(load())> loaded;
  if (std::exchange(loaded_ptx, ptx) != ptx) loaded.emplace(load());
  const auto with = [&](auto... cluster) {
    return pf::dry_run(*loaded,
                       pf::options(pf::grid(lengths(launch.grid)), pf::block(lengths(launch.block)),
                                   cluster..., pf::shared<char>(launch.shared_bytes), pf::profile(90)),
                       pointer(0), pointer(1), static_cast<int>(launch.arguments.at(2).bits));
  };
  return pf::detail::contains(text, "cluster=")
             ? with(pf::cluster(launch.cluster[0], launch.cluster[1], launch.cluster[2]))
             : with();
}

// Calls `check(case, launch, ptx, file name)` for each launch of each build, and returns how many there are.
template <class Check>
std::size_t for_each_launch_in(const std::string& folder, const Check& check) {
  std::size_t launches = 0;
  for (const auto& entry : std::filesystem::directory_iterator(CASE_SOURCES "/" + folder)) {
    const std::string name = entry.path().filename();
    std::vector<std::string> builds{entry.path()};
    if (entry.path().extension() == ".cu")
      builds = {CASE_BUILDS "/" + name + "-lineinfo.ptx", CASE_BUILDS "/" + name + "-G.ptx"};
    for (const std::string& build : builds) {
      INFO(build);
      const std::string ptx = contents_of(build);
      for (const test_case& each : read_cases(contents_of(entry.path()))) {
        for (std::size_t i = 0; i < each.launches.size(); ++i, ++launches) check(each, i, ptx, name);
      }
    }
  }
  return launches;
}

}  // namespace cases
