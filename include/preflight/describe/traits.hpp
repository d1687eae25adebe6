// The traits of a descriptor. They are empty tags with no run-time code; trait_handler.hpp interprets them.
#pragma once

namespace preflight {

/// The kernel needs a block of at most this many threads.
template <long long Threads>
struct max_threads {};

/// The kernel needs a block of at least this many threads.
template <long long Threads>
struct min_threads {};

/// The kernel's arithmetic assumes that a block's thread count is a multiple of this.
template <long long Threads>
struct threads_multiple_of {};

/// The kernel's arithmetic assumes that a block's thread count is a power of two.
struct threads_power_of_two {};

/// The kernel needs exactly this block shape. configure may then omit the block.
template <long long X, long long Y = 1, long long Z = 1>
struct exact_block {};

/// The types of the kernel's __shared__ variables, without the compiler's padding.
template <class... Variables>
struct static_shared {};

/// A size for extern_shared: this many elements for each thread of the block.
template <long long Count>
struct per_thread {};

/// A size for extern_shared: this many elements in all.
template <long long Count>
struct elements {};

/// The kernel uses extern __shared__ memory. Without a Size, configure must be given one.
template <class T, class Size = void>
struct extern_shared {};

/// The kernel uses at most this much local memory per thread.
template <long long Bytes>
struct max_local {};

/// Constant sizes must fit each of these architectures, as in targets<80, 90>.
template <int... Architectures>
struct targets {};

/// The kernel synchronises the grid, so every launch is cooperative.
struct cooperative {};

/// Names a function that checks the kernel's arguments before each launch. It takes a pf::needs& and then the
/// kernel's parameters, with a pf::buffer for each pointer, and must not throw.
template <auto Function>
struct contract {};

/// The dry run skips this kernel.
struct skip_dry_run {};

/// The kernel's races are meant. The dry run still checks its bounds, its barriers and its reads of unwritten
/// memory.
struct allow_races {};

}  // namespace preflight
