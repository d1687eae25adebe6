// Runs the cases in cases/. Each is a kernel of (pointer, pointer, int), after one comment for each launch:
//
//     // launch: grid=2 block=64 null [508] 0 -> at least 128
//
// tools/print/launch_text.hpp has that syntax, and what follows an arrow must be in a message. A line with
// accesses may end in their worst verdict for each launch, and all other accesses must be proved:
//
//     out[i] = in[at];  // read of argument 1: proved, unknown data; write: proved, violated
#include <preflight/binary/ptx.hpp>
#include <print/launch_text.hpp>

#include <filesystem>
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

std::string contents_of(const std::string& path) {
  std::string text;
  REQUIRE_MESSAGE(pf::detail::append_file(path, text) == 0, path);
  return text;
}

std::vector<std::string> split_at(const std::string& text, const char* pattern) {
  const std::regex separator(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), separator, -1), {}};
}

std::vector<test_case> read_cases(const std::string& source) {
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

pf::dry_report run(std::string ptx, const std::string& kernel, const std::string& text) {
  const pf::detail::tools::text_launch launch =
      pf::detail::tools::parse_launch(text, pf::detail::read_ptx(ptx).functions.at(kernel).parameters);
  const auto pointer = [&](std::size_t index) -> char* {
    const auto& given = launch.arguments.at(index);
    return given.length < 0 ? nullptr
                            : pf::pretend<char>(given.length).data() + static_cast<long long>(given.bits);
  };
  const auto lengths = [](const unsigned* n) { return dim3(n[0], n[1], n[2]); };
  ptx.replace(ptx.find(".entry " + kernel + "(") + std::strlen(".entry "), kernel.size(), "subject");
  const auto with = [&](auto... cluster) {
    return pf::dry_run(load_subject<void(char*, char*, int)>(ptx, {8, 8, 4}),
                       pf::options(pf::grid(lengths(launch.grid)), pf::block(lengths(launch.block)),
                                   cluster..., pf::shared<char>(launch.shared_bytes), pf::profile(90)),
                       pointer(0), pointer(1), static_cast<int>(launch.arguments.at(2).bits));
  };
  return pf::detail::contains(text, "cluster=")
             ? with(pf::cluster(launch.cluster[0], launch.cluster[1], launch.cluster[2]))
             : with();
}

// Whether the access stands on a line of the case's file, itself or by a call.
bool is_on_line(const pf::access_verdict& access, int line, const std::string& source_name) {
  if (pf::detail::ends_with(source_name, ".ptx"))
    return access.ptx_line == line ||
           std::count(access.call_lines.begin(), access.call_lines.end(), line) != 0;
  const auto is_at = [&](const pf::source_location& at) {
    return at.line == line && pf::detail::ends_with(at.file, source_name);
  };
  return is_at(access.source) || is_at(access.in_kernel);
}

void check_launch(const test_case& tested, std::size_t launch, const std::string& ptx,
                  const std::string& source_name) {
  const std::vector<std::string> parts = split_at(tested.launches[launch], " -> ");
  const pf::dry_report report = run(ptx, tested.kernel, parts[0]);
  INFO(tested.kernel, " with ", parts[0], "\n", all_said(report));
  if (parts.size() > 1) CHECK_MESSAGE(pf::detail::contains(all_said(report), parts[1]), "lacks: ", parts[1]);

  std::set<const pf::access_verdict*> listed;
  for (const expectation& wanted : tested.expected) {
    const pf::access_verdict* worst = nullptr;
    for (const pf::access_verdict& each : report.accesses()) {
      if (to_string(each.kind) != wanted.kind || !is_on_line(each, wanted.line, source_name)) continue;
      listed.insert(&each);
      const auto rank = [&](const pf::access_verdict& a) {
        return std::pair(a.result, a.array == wanted.array);
      };
      if (!worst || rank(each) > rank(*worst)) worst = &each;
    }
    INFO("line ", wanted.line);
    REQUIRE(worst != nullptr);
    const bool is_unknown = worst->result == pf::verdict::unknown;
    CHECK(to_string(worst->result) + (is_unknown ? " " + std::string(to_string(worst->reason)) : "") ==
          wanted.verdicts.at(launch));
    if (!wanted.array.empty()) CHECK(worst->array == wanted.array);
  }
  if (is_all_proved(report) && !pf::detail::contains(parts[0], "cluster=")) expect_clean(report);
  const std::vector<std::string> lines = split_at(ptx, "\n");
  for (const pf::access_verdict& each : report.accesses()) {
    INFO(each.statement, " at line ", each.in_kernel.line, ": ", each.message);
    CHECK(pf::detail::contains(lines.at(each.ptx_line - 1),
                               each.statement.substr(0, each.statement.find(' '))));
    CHECK(each.message.empty() == (each.result == pf::verdict::proved));
    CHECK((each.result == pf::verdict::proved || listed.count(&each) != 0));
    CHECK((each.result != pf::verdict::unknown || !report.complete()));
    CHECK((each.result != pf::verdict::violated || !report));
  }
}

TEST_CASE("each case has the verdicts that its comments give") {
  std::size_t launches = 0;
  for (const auto& entry : std::filesystem::directory_iterator(CASE_SOURCES)) {
    const std::string name = entry.path().filename();
    std::vector<std::string> builds{entry.path()};
    if (entry.path().extension() == ".cu")
      builds = {CASE_BUILDS "/" + name + "-lineinfo.ptx", CASE_BUILDS "/" + name + "-G.ptx"};
    for (const std::string& build : builds) {
      INFO(build);
      const std::string ptx = contents_of(build);
      for (const test_case& each : read_cases(contents_of(entry.path()))) {
        for (std::size_t i = 0; i < each.launches.size(); ++i, ++launches) check_launch(each, i, ptx, name);
      }
    }
  }
  CHECK(launches > 50);
}

}  // namespace cases
