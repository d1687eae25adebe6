// The gate and its report, on what the toolkit's nvcc really produces.
#include <regex.h>

#include "common/json.hpp"
#include "verify/command_line.hpp"
#include "verify/support.hpp"

namespace {

bool matches(const std::string& text, const std::string& pattern) {
  regex_t compiled;
  REQUIRE(regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_NOSUB) == 0);
  const bool found = regexec(&compiled, text.c_str(), 0, nullptr, 0) == 0;
  regfree(&compiled);
  return found;
}

// The messages that the comments in the fixture ask for, each with the line of its descriptor.
std::vector<std::string> expected_messages(const std::string& build, const std::string& file) {
  const std::string source = verify::read_file(FIXTURE_SOURCES + file);
  std::vector<std::string> expected;
  std::vector<std::string> pending;
  int number = 1;
  for (std::size_t start = 0; start < source.size(); start = source.find('\n', start) + 1, ++number) {
    std::string line = source.substr(start, source.find('\n', start) - start);
    detail::erase_all(line, "[" + build + "] ");
    if (matches(line, "^ *// (error|warning): ")) {
      line.erase(0, line.find("// ") + 3);
      pending.push_back(line.insert(line.find(' '), " preflight:.*"));
    } else if (!matches(line, "^ *//")) {
      for (const std::string& text : pending)
        expected.push_back(detail::joined(file, ":", number, ": ", text));
      pending.clear();
    }
  }
  if (build == "release" && file == "/claims.cu")
    expected.emplace_back(": note: preflight: this file uses pf::kernel_ref, which is not");
  return expected;
}

const verify::report_entry& entry_for(const std::vector<verify::report_entry>& entries, std::string_view name,
                                      int sm) {
  const auto found = std::find_if(entries.begin(), entries.end(), [&](const verify::report_entry& entry) {
    return entry.kernel->name == name && entry.build->sm == sm;
  });
  REQUIRE(found != entries.end());
  return *found;
}

void check_messages(std::vector<verify::diagnostic> left, const std::vector<std::string>& expected) {
  REQUIRE(expected.size() >= 10);
  for (const std::string& pattern : expected) {
    const auto found = std::find_if(left.begin(), left.end(), [&](const verify::diagnostic& diagnostic) {
      return matches(verify::as_compiler_message(diagnostic), pattern);
    });
    CHECK_MESSAGE(found != left.end(), "missing: ", pattern);
    if (found != left.end()) left.erase(found);
  }
  for (const verify::diagnostic& diagnostic : left)
    FAIL_CHECK("unexpected: ", verify::as_compiler_message(diagnostic));
}

}  // namespace

TEST_CASE("each false descriptor, kernel or launch gets its message at its line, and no true one gets any") {
  for (const std::string build : {"release", "debug"}) {
    INFO(build);
    check_messages(gate_run::of_fixtures(build).diagnostics, expected_messages(build, "/claims.cu"));
    check_messages(gate_run({FIXTURE_OBJECTS "/" + build + "/unported.o"}).diagnostics,
                   expected_messages(build, "/unported.cu"));
  }
}

TEST_CASE("every descriptor is counted, and those with only a warning are verified") {
  const verify::gate_result result = gate_run::of_fixtures("release").result;
  CHECK(result.descriptors.verified == 28);
  CHECK(result.descriptors.not_verified == 3);
  CHECK(result.descriptors.refused == 17);
  CHECK(result.undescribed_kernels == 1);
}

TEST_CASE("a chain or a ring of 50,000 calls is followed to its end") {
  const scratch_copy copy("release/other/claims.o");
  std::string ptx = copy.get("claims.compute_90.ptx");
  ptx.resize(ptx.rfind('}') + 1);
  ptx.insert(ptx.find("ret;", ptx.find(".entry _Z15elsewhere_plain")), "call.uni f0, ();");
  for (int i = 0; i < 50000; ++i)
    detail::write(ptx, ".func f", i, "() { call.uni f", i + 1, ", (); ret; }\n");
  copy.put("claims.compute_90.ptx", ptx + ".func f50000() { @%p1 call.uni f7, (); trap; }");
  CHECK_CONTAINS(copy.run().messages(), "'elsewhere_plain' is not verified: it recurses through f7,");
}

TEST_CASE("kept files that are missing or stale leave each descriptor not verified, by name") {
  const scratch_copy copy("release/claims.o");
  std::string why;
  SUBCASE("none") {
    copy.remove("claims.fatbin");
    why = "has none of the files of nvcc --keep";
  }
  SUBCASE("another compilation's") {
    copy.put("claims.fatbin",
             verify::read_file(FIXTURE_OBJECTS "/release/other/claims.o.keep/claims.fatbin"));
    why = "stale";
  }
  SUBCASE("no PTX") {
    copy.remove("claims.compute_90.ptx");
    why = "lacks the kept file";
  }
  SUBCASE("no cubin") {
    copy.remove("claims.compute_75.cubin");
    why = "lacks its kept cubin for sm_75";
  }
  SUBCASE("PTX that cannot be parsed") {
    copy.put("claims.compute_75.ptx", copy.get("claims.compute_75.ptx") + "\n@later {syntax}\n");
    why = "has PTX that cannot be read";
  }
  SUBCASE("a later kind of cubin") {
    copy.put("claims.compute_75.cubin",
             copy.get("claims.compute_75.cubin")
                 .replace(offsetof(detail::elf::file_header, abi_version), 1, 1, 9));
    why = "unknown version 9";
  }
  const gate_run run = copy.run();
  CHECK(run.result.descriptors.verified == 0);
  CHECK(run.result.descriptors.refused == 0);
  CHECK_CONTAINS(run.messages(), "'fills_extern' is not verified");
  CHECK_CONTAINS(run.messages(), why);
}

TEST_CASE("files left from an earlier list of architectures are ignored") {
  const scratch_copy copy("debug/claims.o");
  for (const std::string name : {"claims.compute_75.cubin", "claims.compute_75.ptx"}) {
    copy.put(name, verify::read_file(FIXTURE_OBJECTS "/release/claims.o.keep/" + name));
  }
  gate_run run = copy.run();
  REQUIRE(run.objects[0].images().size() == 1);
  CHECK(run.objects[0].images()[0].architecture == "sm_90");
}

// The object has this, and was compiled by g++ with -DPREFLIGHT_VERIFY:
//   void tile(float*) {}
//   constexpr pf::kernel<tile, pf::max_threads<256>, pf::extern_shared<double>, pf::cooperative>
//   tile_kernel{};
TEST_CASE("a stored record of version 1 is read") {
  const verify::host_object stored =
      verify::parse_host_object(verify::read_file(FIXTURE_SOURCES "/record_version_1.o"));
  REQUIRE(stored.descriptors.size() == 1);
  const verify::host_descriptor& read = stored.descriptors[0];
  CHECK((read.function == "_Z4tilePf" && read.extern_element == "double"));
  CHECK((read.described.bounds.max_threads == 256 && read.described.cooperative));
}

TEST_CASE("a record of another version is named and not read") {
  const scratch_copy copy("release/claims.o");
  std::string bytes = copy.get("claims.o");
  detail::elf_file elf(bytes);
  for (const detail::elf_symbol& symbol : elf.symbols) {
    if (!detail::contains(symbol.name, "8recordedIXadL_Z10huge_frame")) continue;
    ++bytes[elf.section_at(symbol.section).header.offset + symbol.value];
  }
  copy.put("claims.o", bytes);
  CHECK(matches(copy.run().messages(), "'huge_frame' is not verified: [^\n]* another version of preflight"));
}

TEST_CASE("a launch in an object with no records is named") {
  const scratch_copy copy("release/claims.o");
  std::string bytes = copy.get("claims.o");
  for (std::size_t at = 0; (at = bytes.find("8recordedI", at)) != std::string::npos;) bytes[at + 1] = 'x';
  copy.put("claims.o", bytes);
  CHECK(matches(copy.run().messages(), "'is_static' is not verified: [^\n]* without -DPREFLIGHT_VERIFY"));
}

TEST_CASE("the report has each kernel's figures, its limiter and a descriptor to paste") {
  gate_run run = gate_run::of_fixtures("release");
  const std::vector<verify::report_entry> entries = verify::make_entries(run.index, 50000);

  const verify::report_entry& tiled = entry_for(entries, "templated<int, 256>", 90);
  CHECK(tiled.build->facts.static_shared == 1024);
  CHECK(
      tiled.descriptor_line ==
      "inline constexpr pf::kernel<templated<int, 256>, pf::max_threads<256>, pf::static_shared<char[1024]>> "
      "templated_int_256_kernel{};");
  REQUIRE(tiled.blocks.size() == 8);
  CHECK(tiled.blocks.back().resident.blocks_per_sm == 2);  // of 103,424 B each, in 233,472
  CHECK(entry_for(entries, "templated<int, 256>", 75).blocks.back().resident.blocks_per_sm == 0);

  const verify::report_entry& heavy = entry_for(entries, "holds_140", 90);
  CHECK(heavy.build->facts.max_threads == 384);
  CHECK(heavy.blocks.back().resident.limited_by == preflight::limit::registers);

  const verify::report_entry& sized = entry_for(entries, "has_c_linkage", 90);
  CHECK_CONTAINS(sized.descriptor_line, "<has_c_linkage, pf::extern_shared<float>>");
  CHECK(sized.blocks.front().resident.blocks_per_sm == 4);
  CHECK(entry_for(entries, "spans", 90).descriptor_line ==
        "inline constexpr pf::kernel<spans> spans_kernel{};");
  CHECK_CONTAINS(entry_for(entries, "overloaded", 90).descriptor_line, "*) = overloaded; ");

  const std::string table = verify::as_table(verify::worst_first(entries, {}));
  CHECK(matches(table, "is_static at [^\n]*other/claims.cu:[0-9]+ .no descriptor."));
  CHECK(matches(table, "sm_90: [0-9]+ registers, 0 B static shared, 1228800 B local, largest block 1024"));
}

TEST_CASE("names stay text in the page and in JSON") {
  verify::built_kernel kernel;
  kernel.name = "<script>\"&\\\n";
  const verify::kernel_build& build = kernel.builds.emplace_back();
  const std::vector<verify::report_entry> entries{
      {&kernel, &build, kernel.name, kernel.name, kernel.name, false, {}}};
  const std::vector<verify::diagnostic> diagnostics{
      {verify::severity::error, kernel.name, kernel.name, kernel.name}};
  const std::string page = verify::as_html(verify::worst_first(entries, diagnostics), diagnostics);
  CHECK_FALSE(detail::contains(page, "<script"));
  CHECK_CONTAINS(page, ">&#60;script&#62;&#34;&#38;");
  CHECK_CONTAINS(verify::as_json(entries, diagnostics), R"("name": "<script>\"&\\\u000a",)");
  CHECK(verify::json_string("caf\xE9 \xC3\xA9 \xED\xA0\x80") == "\"caf\uFFFD \u00E9 \uFFFD\uFFFD\uFFFD\"");
}

TEST_CASE("a wrong command line says what is wrong") {
  using doctest::Contains;
  CHECK_THROWS_WITH(verify::parse_command_line({}), Contains("no object file"));
  CHECK_THROWS_WITH(verify::parse_command_line({"--tabel", "a.o"}), Contains("unknown option --tabel"));
  CHECK_THROWS_WITH(verify::parse_command_line({"a.o", "--json"}), Contains("--json needs a value"));
  CHECK_THROWS_WITH(verify::parse_command_line({"--json", "a.o", "b.o"}), Contains("named like an object"));
  CHECK_THROWS_WITH(verify::parse_command_line({"--shared=4k", "a.o"}), Contains("count of bytes, not 4k"));
  CHECK_THROWS_WITH(verify::parse_command_line({"@no such file"}),
                    Contains("no such file: error: cannot be read"));
  CHECK_THROWS_WITH(verify::parse_command_line({"--baseline=/proc/self/exe", "--json=/proc/self/exe", "a.o"}),
                    Contains("would overwrite the baseline"));
  const std::vector<std::string> lines = verify::lines_of("\xEF\xBB\xBF--table\r\n\r\nmy dir/a.o ");
  CHECK((lines == std::vector<std::string>{"--table", "my dir/a.o"}));
}
