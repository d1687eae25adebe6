// A part for the fake driver.
#include <released/part_code.hpp>
