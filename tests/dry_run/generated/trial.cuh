// Holds the dry run of a generated launch against its true reach.
#pragma once

#include <cstdio>

#include "dry_run/fits.hpp"
#include "dry_run/generated/generator.hpp"
#include "dry_run/generated/prelude.cuh"

namespace generated {

using touching_kernel =
    pf::kernel_ref<void(const float*, float*, const int*, float*, sizes), pf::extern_shared<float>>;

struct launch {
  dim3 grid;
  dim3 block;  // of whole warps, for the shuffles
  sizes s;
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

struct tally {
  int launches = 0;
  int complete = 0;
  int tried[2] = {};  // arrays that were one element short: with no data in the kernel, and with
  int caught[2] = {};

  void add(const tally& other) {
    launches += other.launches;
    complete += other.complete;
    for (int i = 0; i < 2; ++i) {
      tried[i] += other.tried[i];
      caught[i] += other.caught[i];
    }
  }

  void print() const {
    std::printf("%d launches, %d judged whole. One element short: caught %d of %d, and with data %d of %d.\n",
                launches, complete, caught[0], tried[0], caught[1], tried[1]);
  }
};

// `device` is a profile, or no option.
template <class Device>
void run_trial(const touching_kernel& kernel, const kernel_text& text, const launch& l,
               const true_reach& truth, const Device& device, tally& counts) {
  long long lengths[array_count];
  bool is_wrong = false;
  for (int i = 0; i < array_count; ++i) {
    lengths[i] = std::max(truth.high[i], 0LL);
    is_wrong = is_wrong || truth.low[i] < 0;
  }
  const auto run = [&] {
    return pf::dry_run(
        kernel, pf::options(pf::grid(l.grid), pf::block(l.block), pf::shared<float>(lengths[staged]), device),
        pf::pretend<float>(lengths[input]), pf::pretend<float>(lengths[output]), pf::pretend<int>(64),
        pf::pretend<float>(1), l.s);
  };
  const pf::dry_report exact = run();
  INFO(text.source, "grid ", l.grid.x, " ", l.grid.y, " ", l.grid.z, ", block ", l.block.x, " ", l.block.y,
       " ", l.block.z, ", sizes ", l.s.n, " ", l.s.m, " ", l.s.p, " ", l.s.q, "\n", all_said(exact));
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
    CHECK_MESSAGE((!exact || !exact.complete()), "a negative index passed with no remark");
    return;
  }
  CHECK_MESSAGE(exact.status().ok(), "a right launch was refused");
  for (int i = 0; i < array_count; ++i) {
    if (lengths[i] == 0) continue;
    --lengths[i];
    const pf::dry_report one_short = run();
    ++lengths[i];
    ++counts.tried[text.uses_data ? 1 : 0];
    counts.caught[text.uses_data ? 1 : 0] += one_short ? 0 : 1;
    CHECK_MESSAGE((!one_short || !one_short.complete()), "array ", i,
                  " was short, and passed with no remark");
  }
}

}  // namespace generated
