// The traits of a descriptor. They are only names: describe/trait_meaning.hpp says what each one does.
#pragma once

namespace preflight {

/// A block has at most this many threads.
template <long long Threads>
struct max_threads {};

/// A block has at least this many threads.
template <long long Threads>
struct min_threads {};

/// The kernel's arithmetic assumes that a block's thread count is a multiple of this.
template <long long Threads>
struct threads_multiple_of {};

/// The kernel's arithmetic assumes that a block's thread count is a power of two.
struct threads_power_of_two {};

/// The only block shape; configure may then leave the block out.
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

/// The most local memory per thread.
template <long long Bytes>
struct max_local {};

/// Constants must fit each of these architectures, as in targets<80, 90>.
template <int... Architectures>
struct targets {};

/// The kernel synchronises the grid, so every launch is cooperative.
struct cooperative {};

/// A function that says what the kernel needs of its arguments, and runs before each launch. It takes a
/// pf::needs& and then the kernel's parameters, with a pf::buffer for each pointer.
template <auto Function>
struct contract {};

/// The dry run leaves this kernel alone.
struct skip_dry_run {};

}  // namespace preflight
