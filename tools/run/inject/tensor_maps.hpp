// Holds each tensor map among a launch's arguments against its buffer. A map is opaque, so what it describes
// is recorded when it is encoded.
#pragma once

#include "run/inject/checks.hpp"

namespace preflight::detail::run {

// Sets the box_bytes of each argument whose maps all lie in their buffers. Returns why the first map that
// does not is wrong, or nothing.
std::string check_tensor_maps(const intercepted_launch& launch, analysis::framework_facts& facts);

}  // namespace preflight::detail::run
