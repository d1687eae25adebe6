// The traits of a descriptor. They are only names: describe/description.hpp gives them meaning.
#pragma once

namespace preflight {

// Threads per block.
template <long long Threads>
struct max_threads {};
template <long long Threads>
struct min_threads {};

// What the kernel's arithmetic assumes of that count.
template <long long Threads>
struct threads_multiple_of {};
struct threads_power_of_two {};

// The only block shape; configure may then leave the block out.
template <long long X, long long Y = 1, long long Z = 1>
struct exact_block {};

// The types of the kernel's __shared__ variables, without the compiler's padding.
template <class... Variables>
struct static_shared {};

// Sizes for extern_shared.
template <long long Count>
struct per_thread {};
template <long long Count>
struct elements {};

// The kernel uses extern __shared__ memory. Without a Size, configure must be given one.
template <class T, class Size = void>
struct extern_shared {};

// The most local memory per thread.
template <long long Bytes>
struct max_local {};

// Constants must fit each of these architectures, as in targets<80, 90>.
template <int... Architectures>
struct targets {};

// The kernel synchronises the grid, so every launch is cooperative.
struct cooperative {};

}  // namespace preflight
