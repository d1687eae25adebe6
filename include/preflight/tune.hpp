// Measuring and tuning: pf::measure and pf::tuner. It brings in the dry run, and needs nlohmann/json. In
// CMake, link preflight::tune.
#pragma once

#include <preflight/dry_run.hpp>
#include <preflight/tune/measure.hpp>
#include <preflight/tune/tuner.hpp>

#if !defined(PREFLIGHT_SEPARATE_ENGINE)
#include <preflight/tune/engine.hpp>
#endif
