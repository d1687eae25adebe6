// A part for a GPU.
#include <released/part_code.hpp>
