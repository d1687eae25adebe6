// Counts the allocations and locks in a launch after the first. bare_driver shows the driver's own.
#include <launch/counted_calls.hpp>
#include <launch/launch_ways.cuh>

#include <cstdio>

namespace {

void report(const char* name, launch_way way) {
  constexpr int launches = 500;
  const launch_ways ways(true);
  counted_calls before{};
  for (int pass = 0; pass < 2; ++pass) {
    ways.wait();
    before = calls_so_far();
    for (int i = 0; i < launches; ++i) (ways.*way)(i);
  }
  const counted_calls after = calls_so_far();
  std::printf("%-22s %5.2f allocations %5.2f locks per launch\n", name,
              static_cast<double>(after.allocations - before.allocations) / launches,
              static_cast<double>(after.locks - before.locks) / launches);
}

}  // namespace

int main() try {
  report("chevrons", &launch_ways::chevrons);
  report("bare_driver", &launch_ways::bare_driver);
  report("plan", &launch_ways::plan);
  report("configure_and_launch", &launch_ways::configure_resized);
  return 0;
} catch (const pf::error& error) {
  std::fprintf(stderr, "Nothing was counted: %s\n", error.what());
  return 1;
}
