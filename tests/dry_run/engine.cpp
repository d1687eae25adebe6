// The one file that compiles the dry run for all tests and benchmarks.
#include <preflight/dry_run/engine.hpp>
