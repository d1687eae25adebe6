// STRICT, REQUIRE_DESCRIPTORS and BASELINE, and the order and the filter of the report.
#include <nlohmann/json.hpp>

#include "verify/support.hpp"

namespace {

const std::vector<std::string> unported{FIXTURE_OBJECTS "/release/unported.o"};

int count_at(const std::vector<verify::diagnostic>& diagnostics, verify::severity level) {
  return static_cast<int>(std::count_if(diagnostics.begin(), diagnostics.end(),
                                        [&](const verify::diagnostic& f) { return f.level == level; }));
}

// What the gate says of today's figures, against a report of them that `edit` has changed.
template <class Edit>
std::string against_baseline(gate_run& run, const char* kernel, Edit edit, long long assumed_then = 0) {
  nlohmann::json report =
      nlohmann::json::parse(verify::as_json(verify::make_entries(run.index, assumed_then), {}));
  for (nlohmann::json& entry : report["kernels"]) {
    entry["location"] = "/moved" + entry["location"].get<std::string>();
    if (entry["name"] == kernel) edit(entry);
  }
  verify::diagnostic_list found(false);
  verify::compare_with_baseline(verify::make_entries(run.index, 0), verify::parse_baseline(report.dump()),
                                "base.json", found);
  return messages_of(found.sorted());
}

}  // namespace

TEST_CASE("what surely fails in unported code is an error, and the rest is one under STRICT") {
  const gate_run lax(unported);
  CHECK(count_at(lax.diagnostics, verify::severity::warning) == 2);
  CHECK(lax.result.undescribed_with_issues == 10);
  const gate_run strict(unported, true);
  CHECK(count_at(strict.diagnostics, verify::severity::error) == static_cast<int>(lax.diagnostics.size()));
}

TEST_CASE("STRICT refuses what is not verified, and each warning") {
  const gate_run strict(gate_run::fixtures("release"), true);
  CHECK(strict.result.descriptors.not_verified == 0);
  CHECK_CONTAINS(strict.messages(), "error: preflight: 'recursive' is not verified");
  CHECK_CONTAINS(strict.messages(), "error: preflight: 'synchronises' synchronises its grid");
  CHECK_CONTAINS(strict.messages(), "error: preflight: 'holds_140' uses");
}

TEST_CASE("REQUIRE_DESCRIPTORS refuses each kernel that has none, with one to paste") {
  const std::string messages = gate_run(gate_run::fixtures("release"), false, {true, false}).messages();
  CHECK_CONTAINS(messages, "other/claims.cu:19: error: preflight: 'is_static' has no descriptor");
  CHECK_CONTAINS(messages, "Write: inline constexpr pf::kernel<is_static, pf::extern_shared<int>>");
  CHECK(messages.find("has no descriptor") == messages.rfind("has no descriptor"));
}

TEST_CASE("a damaged file that no descriptor leads to does not fail the build") {
  const scratch_copy copy("release/other/claims.o");
  copy.put("claims.compute_90.cubin", "cut");
  const gate_run run({copy.path("claims.o")}, false, {});
  REQUIRE(run.diagnostics.size() == 1);
  CHECK(run.diagnostics[0].level == verify::severity::not_verified);
  CHECK_CONTAINS(run.messages(), "claims.compute_90.cubin");
}

TEST_CASE("a baseline names each figure that got worse, and no other") {
  using nlohmann::json;
  gate_run run = gate_run::of_fixtures("release");
  CHECK(against_baseline(run, "", [](json&) {}).empty());
  CHECK(against_baseline(run, "", [](json&) {}, 50000).empty());
  CHECK(against_baseline(run, "padded", [](json& e) {
          e["local_bytes"] = 64;
          e["spills"] = true;
        }).empty());
  CHECK_CONTAINS(
      against_baseline(run, "holds_100<1024>", [](json& e) { e["spills"] = false; }),
      "error: preflight: 'holds_100<1024>' spills registers on sm_90, and did not in the baseline");
  CHECK_CONTAINS(against_baseline(run, "has_frame<1024>", [](json& e) { e["local_bytes"] = 1016; }),
                 "has 1024 B of local memory on sm_75, up from 1016 B");
  CHECK_CONTAINS(
      against_baseline(run, "holds_100<1024>", [](json& e) { e["occupancy"].back()["blocks_per_sm"] = 2; }),
      "lower occupancy on sm_90 than in the baseline: with 1024 threads, 1 block fit on an SM where 2 did");
  // A block that ran then, and for which the registers no longer suffice.
  CHECK_CONTAINS(against_baseline(run, "holds_140", [](json& e) { e["occupancy"].back()["threads"] = 512; }),
                 "with 512 threads, 0 blocks fit");

  const std::string renamed = against_baseline(run, "padded", [](json& e) { e["symbol"] = "_Z4gonePf"; });
  CHECK_CONTAINS(renamed, "note: preflight: 'padded' is not in the baseline for sm_90");
  CHECK_CONTAINS(renamed, "note: preflight: 'gone' is in the baseline for sm_90, and no kernel");

  verify::diagnostic_list found(false);
  CHECK_FALSE(verify::compare_with_baseline(verify::make_entries(run.index, 0), {}, "base.json", found));
  CHECK_CONTAINS(messages_of(found.sorted()), "nothing was compared");
}

TEST_CASE("a baseline of version 1 opens, also as an editor saves it, and a bad one says why not") {
  using doctest::Contains;
  const std::string stored = verify::read_file(FIXTURE_SOURCES "/report_version_1.json");
  const std::vector<verify::baseline_entry> entries = verify::parse_baseline(stored);
  REQUIRE(entries.size() == 1);
  CHECK(entries[0].symbol == "_Z6stagedPf");
  CHECK(entries[0].local_bytes == 400);
  CHECK(entries[0].blocks.size() == 2);

  std::string edited = "\xEF\xBB\xBF";
  for (const char c : stored) edited += c == '\n' ? "\r\n" : std::string(1, c);
  CHECK(verify::parse_baseline(edited.insert(edited.find("staged.cu"), "caf\xE9/")).size() == 1);

  CHECK_THROWS_WITH(verify::parse_baseline(""), Contains("is not JSON"));
  CHECK_THROWS_WITH(verify::parse_baseline(stored.substr(0, 200)), Contains("is not JSON"));
  CHECK_THROWS_WITH(verify::parse_baseline({"\xFF\xFE{\0}\0", 6}), Contains("UTF-16"));
  CHECK_THROWS_WITH(verify::parse_baseline(std::string(100, '[')), Contains("limit of 64 levels"));
  CHECK_THROWS_WITH(verify::parse_baseline("[]"), Contains("\"version\" is missing"));
  CHECK_THROWS_WITH(verify::parse_baseline(R"({"version": 2})"), Contains("version 2"));
  CHECK_THROWS_WITH(verify::parse_baseline(R"({"version": 1, "kernels": [7]})"),
                    Contains("\"symbol\" is missing"));
}

TEST_CASE("the descriptor to paste reaches an overload that a qualified name does not") {
  verify::kernel_outline hidden;
  hidden.symbol = "_ZN2ns12_GLOBAL__N_11kEPi";
  hidden.is_overloaded = true;
  verify::descriptor_writer writer;
  CHECK(writer.line_for(hidden) ==
        "namespace ns { namespace { inline constexpr void (*k_function)(int*) = k; } } "
        "inline constexpr pf::kernel<ns::k_function> k_kernel{};");
  verify::kernel_outline in_c;
  in_c.symbol = "k";
  in_c.written_scope = "a::";
  CHECK(writer.line_for(in_c) == "inline constexpr pf::kernel<a::k> k_2_kernel{};");
}

TEST_CASE("the report leads with the worst kernels, and --only picks by name or place") {
  gate_run run(unported);
  std::vector<verify::report_entry> entries = verify::make_entries(run.index, 0);
  const verify::ranking all = verify::worst_first(entries, run.diagnostics);
  CHECK(all.front().errors > 0);
  CHECK(all.back().warnings == 0);
  const std::string table = verify::as_table(all);
  CHECK(detail::starts_with(table, "Summary of 17 kernels, the worst first: 10 with findings"));
  CHECK(table.find("  huge_stack\n") < table.find("  only_prints\n"));
  CHECK_CONTAINS(verify::as_summary(all, 3), "and 14 more");
  CHECK_CONTAINS(table, "pf::kernel<two_phases, pf::cooperative>");
  CHECK_CONTAINS(table, "pf::kernel<only_ranks> ");
  CHECK_CONTAINS(table, "void (*scale_function)(float* data, int count) = scale; ");

  verify::keep_only({"unported.cu"}, entries, run.diagnostics);
  CHECK(verify::worst_first(entries, run.diagnostics).size() == 17);
  verify::keep_only({"bounded<*8>", "sum"}, entries, run.diagnostics);
  CHECK(verify::worst_first(entries, run.diagnostics).size() == 2);
  CHECK(run.diagnostics.size() == 3);
}
