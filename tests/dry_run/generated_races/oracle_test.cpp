// The checks of races and of need.filled on generated kernels, against an oracle that runs every thread.
// FUZZ_ROUNDS asks for more.
#include <nvrtc.h>

#include <algorithm>
#include <tuple>

#include "dry_run/generated_races/generator.hpp"
#include "dry_run/ptx/loaded_ptx.hpp"

namespace generated_races {
namespace {

// A store of a constant may store what is there already, and then no read can tell.
enum class truth { no_race, harmless_at_best, race };

truth truth_of(const access& a, const access& b) {
  const bool is_one_warp = a.thread / 32 == b.thread / 32;
  const bool is_ordered =
      a.block == b.block && (a.thread == b.thread || a.block_barriers != b.block_barriers ||
                             (is_one_warp && a.warp_barriers != b.warp_barriers));
  if (is_ordered || (a.kind == b.kind && a.kind != touch::write)) return truth::no_race;
  return std::minmax(a.kind, b.kind) ==
                 std::pair<const touch&, const touch&>(touch::read, touch::write_of_constant)
             ? truth::harmless_at_best
             : truth::race;
}

std::vector<access> run_every_thread(const kernel& made) {
  std::vector<access> log;
  for (int b = 0; b < made.blocks; ++b) {
    for (int t = 0; t < made.threads; ++t) {
      thread_state state{t, b, 0, 0, 0, &log};
      made.body.run(state);
    }
  }
  return log;
}

truth worst_race_in(std::vector<access> log) {
  const auto place = [](const access& a) {
    return a.of == global ? std::tuple(a.of, a.index, 0, 0)
                          : std::tuple(a.of, a.index, a.block, a.block_barriers);
  };
  std::sort(log.begin(), log.end(), [&](const access& a, const access& b) {
    return std::pair(place(a), a.kind) < std::pair(place(b), b.kind);
  });
  truth worst = truth::no_race;
  for (auto first = log.begin(), end = first; first != log.end(); first = end) {
    end = std::find_if(first, log.end(), [&](const access& each) { return place(each) != place(*first); });
    for (auto a = first; a != end && worst != truth::race; ++a) {
      // Accesses of one kind race only if they are writes, and kinds are sorted.
      for (auto b = end - 1; b != a && (b->kind != a->kind || a->kind == touch::write); --b)
        worst = std::max(worst, truth_of(*a, *b));
    }
  }
  return worst;
}

std::string ptx_of(const std::string& source, bool is_debug) {
  nvrtcProgram program = nullptr;
  REQUIRE(nvrtcCreateProgram(&program, source.c_str(), "generated.cu", 0, nullptr, nullptr) == NVRTC_SUCCESS);
  const char* const flags[] = {"-arch=compute_90", is_debug ? "-G" : "-lineinfo"};
  REQUIRE(nvrtcCompileProgram(program, 2, flags) == NVRTC_SUCCESS);
  std::size_t bytes = 0;
  nvrtcGetPTXSize(program, &bytes);
  std::string ptx(bytes, '\0');
  nvrtcGetPTX(program, ptx.data());
  nvrtcDestroyProgram(&program);
  return ptx.c_str();
}

void fills_first(pf::needs& need, pf::buffer<int> g, pf::buffer<int> /*own*/, int /*trips*/) {
  need.filled(g);
}

// No kernel fills its array. Returns whether the dry run names the first element that it leaves out.
bool check_first_hole(const kernel& made, const std::string& ptx, const std::vector<access>& log) {
  std::vector<bool> is_written(made.global_length() + 1);
  for (const access& each : log) {
    if (each.of == global && each.kind != touch::read) is_written[each.index] = true;
  }
  const pf::dry_report report = pf::dry_run(
      load_subject<void(int*, int*, int), pf::allow_races, pf::contract<fills_first>>(ptx, {8, 8, 4}),
      pf::options(pf::grid(made.blocks), pf::block(made.threads), pf::shared<char>(0), pf::profile(90)),
      pf::pretend<int>(is_written.size()), pf::pretend<int>(made.blocks * made.threads), made.trips);
  const std::string said = all_said(report);
  CHECK_MESSAGE((!report || pf::detail::contains(said, "is filled")), said);
  if (report) return false;
  const long named = std::stol(said.substr(said.find("element ") + std::strlen("element ")));
  const bool is_first = pf::detail::contains(said, "That is the first");
  CHECK_MESSAGE(!is_written.at(named), said);
  CHECK_MESSAGE(
      (!is_first || std::find(is_written.begin(), is_written.end(), false) == is_written.begin() + named),
      said);
  return is_first;
}

TEST_CASE("generated kernels: no false finding, and nearly every race is found") {
  int counts[3] = {};
  int found = 0;
  std::size_t exact_holes = 0;
  for (const unsigned seed : fuzz_seeds(150)) {
    const kernel made(seed);
    const std::string source = made.source("subject");
    const std::string ptx = ptx_of(source, seed % 4 == 3);
    const pf::dry_report report = pf::dry_run(
        load_subject<void(int*, int*, int)>(ptx, {8, 8, 4}),
        pf::options(pf::grid(made.blocks), pf::block(made.threads), pf::shared<char>(0), pf::profile(90)),
        pf::pretend<int>(made.global_length()), pf::pretend<int>(made.blocks * made.threads), made.trips);
    const std::vector<access> log = run_every_thread(made);
    const truth real = worst_race_in(log);
    INFO("seed ", seed, ": ", made.blocks, " blocks of ", made.threads, ", n = ", made.trips, "\n", source,
         all_said(report));
    CHECK((report.status().ok() || (report.status().code() == pf::errc::race && real != truth::no_race)));
    WARN((real != truth::race || !report));
    exact_holes += check_first_hole(made, ptx, log) ? 1 : 0;
    ++counts[static_cast<int>(real)];
    found += real == truth::race && !report ? 1 : 0;
  }
  MESSAGE(counts[0], " with no race, ", counts[1], " with harmless ones at best, ", counts[2],
          " with a race, of which ", found, " were found; ", exact_holes, " first holes");
  CHECK(counts[0] > counts[2] / 4);
  CHECK(counts[2] > counts[0] / 4);
  CHECK(exact_holes >= 0.9 * (counts[0] + counts[1] + counts[2]));
  CHECK(found >= 0.98 * counts[2]);
}

}  // namespace
}  // namespace generated_races
