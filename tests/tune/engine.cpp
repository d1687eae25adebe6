// The one file that compiles the tuner's engine for all tests, examples and benchmarks.
#include <preflight/tune/engine.hpp>
