// Checks the dry run of a generated launch against its true reach.
#pragma once

#include <preflight/support/format.hpp>

#include <cstdio>

#include "dry_run/fits.hpp"
#include "dry_run/generated/generator.hpp"
#include "dry_run/generated/prelude.cuh"

namespace generated {

using touching_signature = void(const float*, float*, const int*, float*, sizes);
using touching_kernel = pf::kernel_ref<touching_signature, pf::extern_shared<float>>;

struct launch {
  dim3 grid;
  dim3 block;  // of whole warps, for the shuffles
  sizes s;

  std::string text() const {
    return pf::detail::joined("grid ", grid.x, " ", grid.y, " ", grid.z, ", block ", block.x, " ", block.y,
                              " ", block.z, ", sizes ", s.n, " ", s.m, " ", s.p, " ", s.q);
  }
};

// A small one can be walked on the CPU.
inline launch random_launch(std::mt19937& random, int dimensions, bool is_small) {
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  const dim3 blocks[3][4] = {{{32}, {96}, {128}, {256}},
                             {{16, 2}, {16, 16}, {32, 3}, {8, 4}},
                             {{8, 2, 2}, {4, 4, 4}, {16, 2, 3}, {32, 1, 2}}};
  launch made{{}, blocks[dimensions - 1][up_to(4) - 1], {}};
  made.grid.x = up_to(is_small ? 8 : dimensions == 1 ? limits::blocks : 20);
  made.grid.y = dimensions > 1 ? up_to(is_small ? 3 : 10) : 1;
  made.grid.z = dimensions > 2 ? up_to(3) : 1;
  made.s = {up_to(is_small ? 5000 : limits::n >> up_to(8)), up_to(is_small ? 70 : limits::m),
            up_to(limits::p), up_to(limits::q)};
  return made;
}

// These kernels do race, and read shared memory that they have not written.
inline bool is_in_bounds(const pf::dry_report& report) {
  return report || report.status().code() == pf::errc::race ||
         report.status().code() == pf::errc::uninitialised;
}

struct tally {
  int launches = 0;
  int complete = 0;
  int tried[2] = {};  // arrays that were one element short: with no data in the kernel, and with
  int caught[2] = {};
  long long statements[2][3] = {};  // that ran inside their arrays, and outside, by verdict

  void add(const tally& other) {
    launches += other.launches;
    complete += other.complete;
    for (int i = 0; i < 2; ++i) {
      tried[i] += other.tried[i];
      caught[i] += other.caught[i];
      for (int j = 0; j < 3; ++j) statements[i][j] += other.statements[i][j];
    }
  }

  void print() const {
    std::printf(
        "%d launches, %d checked whole. One element short: caught %d of %d, and with data %d of %d.\n",
        launches, complete, caught[0], tried[0], caught[1], tried[1]);
    for (int i = 0; i < 2 && statements[0][0] != 0; ++i) {
      std::printf("Statements that ran %s their arrays: %lld proved, %lld unknown, %lld violated.\n",
                  i == 0 ? "inside" : "outside", statements[i][0], statements[i][1], statements[i][2]);
    }
  }
};

inline void run_trial(const touching_kernel& kernel, const kernel_text& text, const launch& l,
                      const true_reach& truth, int sm, tally& counts) {
  long long lengths[array_count];
  bool is_wrong = false;
  for (int i = 0; i < array_count; ++i) {
    lengths[i] = std::max(truth.high[i], 0LL);
    is_wrong = is_wrong || truth.low[i] < 0;
  }
  const auto run = [&] {
    return pf::dry_run(kernel,
                       pf::options(pf::grid(l.grid), pf::block(l.block), pf::shared<float>(lengths[staged]),
                                   pf::profile(sm)),
                       pf::pretend<float>(lengths[input]), pf::pretend<float>(lengths[output]),
                       pf::pretend<int>(64), pf::pretend<float>(1), l.s);
  };
  const pf::dry_report exact = run();
  INFO(text.source, l.text(), "\n", all_said(exact));
  ++counts.launches;
  counts.complete += exact.complete() ? 1 : 0;
  const pf::byte_range seen[] = {exact.reach(1), exact.reach(2), exact.shared_reach()};
  for (int i = 0; i < array_count; ++i) {
    const bool is_within_truth = seen[i].begin == seen[i].end ||
                                 (seen[i].begin >= 4 * truth.low[i] && seen[i].end <= 4 * truth.high[i]);
    CHECK_MESSAGE(is_within_truth, "array ", i, " is said to reach from ", seen[i].begin, " to ", seen[i].end,
                  ", not ", 4 * truth.low[i], " to ", 4 * truth.high[i]);
  }
  if (is_wrong) {
    CHECK_MESSAGE(!is_all_proved(exact), "an index is negative, and every access is proved");
    return;
  }
  CHECK_MESSAGE(is_in_bounds(exact), "a right launch was refused");
  for (int i = 0; i < array_count; ++i) {
    if (lengths[i] == 0) continue;
    --lengths[i];
    const pf::dry_report one_short = run();
    ++lengths[i];
    ++counts.tried[text.uses_data ? 1 : 0];
    counts.caught[text.uses_data ? 1 : 0] += is_in_bounds(one_short) ? 0 : 1;
    CHECK_MESSAGE(!is_all_proved(one_short), "array ", i, " was short, and every access is proved");
  }
}

}  // namespace generated
