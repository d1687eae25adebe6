// Measures the host time of each launch method, relative to <<<>>>.
#include <launch/against_chevrons.cuh>

#include <cstdio>

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  require(cudaFree(nullptr));
  add_way("chevrons", against_chevrons<&launch_ways::chevrons, &launch_ways::chevrons>);
  add_way("bare_driver", against_chevrons<&launch_ways::bare_driver, &launch_ways::chevrons>);
  add_way("plan", against_chevrons<&launch_ways::plan, &launch_ways::chevrons>);
  add_way("buffers_and_contract",
          against_chevrons<&launch_ways::buffers_and_contract, &launch_ways::chevrons>);
  add_way("configure_and_launch",
          against_chevrons<&launch_ways::configure_resized, &launch_ways::chevrons_resized>);
  benchmark::RunSpecifiedBenchmarks();
  return 0;
} catch (const pf::error& error) {
  std::fprintf(stderr, "Nothing was timed: %s\n", error.what());
  return 1;
}
