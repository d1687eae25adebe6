// The tuning file, the text table and the HTML page.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <tune/stored_tuner.hpp>

#include <csignal>
#include <sstream>

namespace {

std::string tables_of(const scaling& tuner) {
  std::ostringstream out;
  for (const pf::tuning& each : tuner.results()) out << each;
  return out.str();
}

TEST_CASE("a file of version 1 loads whole, and is saved as it was") {
  const scaling tuner = loaded();
  const pf::tuning result = tuner.results().at(0);
  CHECK(result.sizes() == std::vector<long long>{100, 0});
  CHECK(result.why_stale() == "");
  CHECK(result.table() ==
        "scale (100, 0) on NVIDIA H100 80GB HBM3\n"
        "candidate          us  spread  over best\n"
        "tiled            2.50    0.2%       1.00  best\n"
        "paired           3.00    0.2%       1.20\n"
        "plain            5.00    0.2%       2.00  default\n"
        "<b>wide             -       -          -  too <wide> & all\n");
  const scratch_file file;
  tuner.save(file.path);
  CHECK(text_of_file(file.path) == text_of_file(stored_path));
}

TEST_CASE("a file that an editor saved again loads the same") {
  for (const std::string& text :
       {stored_with("\n", "\r\n"), stored_with("\n", ""), stored_with("  ", "\t"),
        "\xEF\xBB\xBF" + text_of_file(stored_path), stored_with("132", "132.0"), stored_with("5.0", "5"),
        stored_with("<b>", "\\u003cb\\u003e"), stored_with("\"best\"", "\"note\": [1], \"best\"")}) {
    CHECK(tables_of(loaded(scratch_file(text).path)) == tables_of(loaded()));
  }
}

TEST_CASE("a bad file is named, and neither a load nor a save changes anything") {
  const std::string whole = text_of_file(stored_path);
  const std::pair<std::string, const char*> cases[] = {
      {whole.substr(0, whole.size() / 2), "is not JSON"},
      {"[]", "not a file of a tuner's results"},
      {stored_with("\"version\": 1", "\"version\": 2"), "newer version 2"},
      {stored_with("10000", "\"10000\""), "\"sizes\""},
      {stored_with("\"best\": \"paired\"", "\"best\": \"none\""), "\"best\""},
      {stored_with("2.5", "-2.5"), "\"microseconds\""},
      {std::string("\xFF\xFE{\0", 4), "UTF-16"},
      {std::string(100000, '['), "64 levels"},
      {whole + std::string(16 << 20, ' '), "16 MiB"},
  };
  for (const auto& [text, cause] : cases) {
    const scratch_file file(text);
    scaling tuner = untuned();
    expect_refusal(thrown_by([&] { tuner.load(file.path); }), pf::errc::argument, {file.path, cause});
    CHECK(tuner.results().empty());
    expect_refusal(thrown_by([&] { loaded().save(file.path); }), pf::errc::argument, {file.path, cause});
    CHECK((text_of_file(file.path) == text));
  }
  const scratch_file missing;
  expect_refusal(thrown_by([&] { loaded(missing.path); }), pf::errc::argument,
                 {missing.path, "No such file"});
  expect_refusal(thrown_by([&] { loaded(missing.folder); }), pf::errc::argument, {"not a regular file"});
  expect_refusal(thrown_by([&] { loaded().save(missing.path + "/deeper"); }), pf::errc::argument,
                 {"deeper cannot be written"});
}

template <class Work>
pid_t in_child(const Work& work) {
  const pid_t child = fork();
  if (child == 0) _exit(thrown_by(work).ok() ? 0 : 1);
  return child;
}

int end_of(pid_t child) {
  int state = 0;
  REQUIRE(waitpid(child, &state, 0) == child);
  return state;
}

scaling tuned_at(int size) { return loaded(scratch_file(stored_with("10000", std::to_string(size))).path); }

TEST_CASE("processes that save at once lose nothing") {
  const scratch_file file;
  std::vector<scaling> tuners;
  for (int size = 1000; size < 1024; ++size) tuners.push_back(tuned_at(size));
  std::vector<pid_t> children;
  children.reserve(tuners.size());
  for (const scaling& each : tuners) children.push_back(in_child([&] { each.save(file.path); }));
  for (const pid_t child : children) CHECK(end_of(child) == 0);
  CHECK(loaded(file.path).results().size() == tuners.size() + 1);
  CHECK(std::distance(std::filesystem::directory_iterator(file.folder), {}) == 1);
}

TEST_CASE("a process that dies while it saves leaves the file whole, and the next one saves") {
  const scratch_file file(text_of_file(stored_path));
  const scaling tuner = tuned_at(777);
  const int state = end_of(in_child([&] {
    const rlimit no_core{0, 0};
    const rlimit few_bytes{500, 500};
    setrlimit(RLIMIT_CORE, &no_core);
    setrlimit(RLIMIT_FSIZE, &few_bytes);
    static_cast<void>(std::signal(SIGXFSZ, SIG_DFL));
    tuner.save(file.path);
  }));
  CHECK(WTERMSIG(state) == SIGXFSZ);
  CHECK(text_of_file(file.path) == text_of_file(stored_path));
  tuner.save(file.path);
  CHECK(loaded(file.path).results().size() == 3);
  CHECK(std::distance(std::filesystem::directory_iterator(file.folder), {}) == 1);
}

TEST_CASE("a save keeps other tuners' and GPUs' results, and what was only loaded replaces none") {
  for (const std::string& text :
       {stored_with("\"scale\"", "\"other\""), stored_with("H100", "H200"), stored_with("2.5", "2.25")}) {
    const scratch_file file(text);
    loaded().save(file.path);
    const std::size_t start = text.find("    {");
    CHECK(contains(text_of_file(file.path), text.substr(start, text.find("\n  ]") - start)));
    CHECK(loaded(file.path).choice(nullptr, 100, false) == "tiled");
  }
}

TEST_CASE("the page has a bar for each time, needs no other file, and keeps names as text") {
  const scratch_file file;
  loaded().results().at(0).write_html(file.path);
  const std::string page = text_of_file(file.path);
  for (const char* part :
       {"<svg", "width=\"350\"", "width=\"700\"", "&#60;b&#62;wide", "too &#60;wide&#62; &#38; all"})
    CHECK_MESSAGE(contains(page, part), part);
  for (const char* part : {"<b>wide", "src=", "href="}) CHECK_MESSAGE(!contains(page, part), part);
  pf::write_html(file.path, loaded().results());
  CHECK(contains(text_of_file(file.path), "scale (10000, 0)"));
  expect_refusal(thrown_by([&] { pf::write_html(file.folder, {}); }), pf::errc::argument,
                 {file.folder, "cannot be written"});
}

}  // namespace
