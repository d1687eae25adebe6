// How often this thread has allocated or locked, in any library of the process.
#pragma once

struct counted_calls {
  long allocations;
  long locks;
};

counted_calls calls_so_far();
