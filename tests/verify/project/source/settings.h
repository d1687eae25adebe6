// Every descriptor is true with these values.
#define SCALE_USES_EXTERN 0
#define SHIFT_BOUND 256
