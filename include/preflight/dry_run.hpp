// The dry run: what a launch will touch, worked out on the CPU. Include this in any one file of a program or
// a shared library, and PREFLIGHT_CHECK=1 dry-runs each of its launches. In CMake, link preflight::dry_run.
#pragma once

#include <preflight/dry_run/call.hpp>

#if !defined(PREFLIGHT_SEPARATE_ENGINE)
#include <preflight/dry_run/engine.hpp>
#endif
