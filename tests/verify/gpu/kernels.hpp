// The same kernels, compiled as a whole program and separably.
#pragma once

#include <vector>

namespace whole {
std::vector<const void*> kernels();
}
namespace separable {
std::vector<const void*> kernels();
}
