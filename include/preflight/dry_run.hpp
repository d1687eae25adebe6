// The dry run: what a launch will touch, worked out on the CPU. PREFLIGHT_CHECK=1 dry-runs each launch of a
// program or a shared library that has its engine. In CMake, preflight::dry_run brings the engine, compiled
// once. Otherwise this header compiles it, so include it in one file, and dry_run/call.hpp in the others.
#pragma once

#include <preflight/dry_run/call.hpp>
#include <preflight/support/engine_abi.hpp>

#if !defined(PREFLIGHT_SEPARATE_ENGINE)
#include <preflight/dry_run/engine.hpp>

PREFLIGHT_DETAIL_DEFINE_ENGINE_ABI  // NOLINT(misc-definitions-in-headers)
#endif
