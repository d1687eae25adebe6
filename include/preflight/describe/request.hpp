// Folds the options of one configure call, in any order, into a request.
#pragma once

#include <preflight/describe/options.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

inline constexpr int max_attributes = 16;
inline constexpr int no_carveout = -1;

// The value of cudaLaunchAttributePreferredSharedMemoryCarveout, which CUDA 12.4 does not define.
inline constexpr int carveout_attribute = 14;

struct request {
  PREFLIGHT_INLINE request() noexcept {}  // leaves the arrays unset: zeroing them slows a launch

  grid_kind grid_counts = grid_kind::blocks;
  bool automatic_block = true;  // also when exact_block lets the caller omit the block
  bool is_plain = true;         // only sizes, a stream, overlap_previous and a call site are set
  bool wants_message = true;    // false for a tuner's call, which must not allocate a message
  bool has_cluster = false;
  bool cooperative = false;
  bool overlap_previous = false;
  int attributes_given = 0;
  int carveout = no_carveout;  // a percentage, from an attribute
  double min_occupancy = 0;
  int shared_given = 0;
  cudaStream_t stream = nullptr;
  call_site site{"", 0};

  extent grid;
  extent block;
  extent cluster;
  wide shared_counts[max_shared_arrays];
  const attribute_option* attributes[max_attributes];  // valid during configure
};

enum class option_kind {
  grid,
  block,
  shared,
  stream,
  occupancy,
  cluster,
  overlap,
  attribute,
  site,
  bare,
  unknown
};

// What is known of an option at compile time: its kind, and its sizes if they are constants.
struct option_info {
  option_kind kind = option_kind::unknown;
  bool constant = false;
  extent value = {};
};

// Each option_handler specialisation derives from this and defines `static void apply(request&, const
// Option&)`. `Elements` is the element type of a shared size.
template <option_kind Kind, class... Elements>
struct option_base {
  static constexpr option_info facts = {Kind};
  using elements = type_list<Elements...>;
};

// Any type without a specialisation is a stream, or a compile error.
template <class Option>
struct option_handler
    : option_base<is_stream<Option>                                              ? option_kind::stream
                  : std::is_arithmetic_v<Option> || std::is_same_v<Option, dim3> ? option_kind::bare
                                                                                 : option_kind::unknown> {
  PREFLIGHT_INLINE static void apply(request& r, const Option& stream) { r.stream = handle_of(stream); }
};

template <grid_kind Kind>
struct option_handler<grid_option<Kind>> : option_base<option_kind::grid> {
  PREFLIGHT_INLINE static void apply(request& r, const grid_option<Kind>& option) {
    r.grid_counts = Kind;
    if (Kind == grid_kind::resident) r.is_plain = false;
    r.grid = option.size;
  }
};

template <long long X, long long Y, long long Z>
struct option_handler<constant_grid<X, Y, Z>> : option_handler<grid_option<grid_kind::blocks>> {
  static constexpr option_info facts = {option_kind::grid, true, {X, Y, Z}};
};

template <>
struct option_handler<block_option> : option_base<option_kind::block> {
  PREFLIGHT_INLINE static void apply(request& r, const block_option& option) {
    r.automatic_block = false;
    r.block = option.size;
  }
};

template <long long X, long long Y, long long Z>
struct option_handler<constant_block<X, Y, Z>> : option_handler<block_option> {
  static constexpr option_info facts = {option_kind::block, true, {X, Y, Z}};
};

template <>
struct option_handler<automatic_block> : option_base<option_kind::block> {
  PREFLIGHT_INLINE static void apply(request& r, automatic_block /*option*/) { r.automatic_block = true; }
};

template <class T>
struct option_handler<shared_option<T>> : option_base<option_kind::shared, T> {
  PREFLIGHT_INLINE static void apply(request& r, const shared_option<T>& option) {
    r.shared_counts[r.shared_given++] = option.count;
  }
};

template <class T, long long Count>
struct option_handler<constant_shared<T, Count>> : option_handler<shared_option<T>> {
  static constexpr option_info facts = {option_kind::shared, true, {Count}};
};

template <>
struct option_handler<occupancy_option> : option_base<option_kind::occupancy> {
  PREFLIGHT_INLINE static void apply(request& r, occupancy_option option) {
    r.is_plain = false;
    r.min_occupancy = option.fraction;
  }
};

template <>
struct option_handler<cluster_option> : option_base<option_kind::cluster> {
  PREFLIGHT_INLINE static void apply(request& r, const cluster_option& option) {
    r.is_plain = false;
    r.has_cluster = true;
    r.cluster = option.size;
  }
};

template <>
struct option_handler<overlap_option> : option_base<option_kind::overlap> {
  PREFLIGHT_INLINE static void apply(request& r, overlap_option option) {
    r.overlap_previous = option.enable;
  }
};

template <>
struct option_handler<attribute_option> : option_base<option_kind::attribute> {
  PREFLIGHT_INLINE static void apply(request& r, const attribute_option& option) {
    r.is_plain = false;
    r.attributes[r.attributes_given++] = &option;
  }
};

template <>
struct option_handler<call_site> : option_base<option_kind::site> {
  PREFLIGHT_INLINE static void apply(request& r, const call_site& option) { r.site = option; }
};

template <>
struct option_handler<no_option> {
  PREFLIGHT_INLINE static void apply(request& /*r*/, no_option /*option*/) {}
};

template <class... Options>
struct option_handler<option_set<Options...>> {
  PREFLIGHT_INLINE static void apply([[maybe_unused]] request& r,
                                     [[maybe_unused]] const option_set<Options...>& set) {
    if constexpr (sizeof...(Options) > 0) {
      option_handler<decltype(set.first)>::apply(r, set.first);
      option_handler<decltype(set.rest)>::apply(r, set.rest);
    }
  }
};

template <class Option>
struct option_flattener {
  using type = type_list<Option>;
};
template <>
struct option_flattener<no_option> {
  using type = type_list<>;
};

// The options as one type list, with each pf::options expanded and the unused parameters dropped.
template <class... Options>
using flat_options = joined_lists<typename option_flattener<Options>::type...>;

template <class... Options>
struct option_flattener<option_set<Options...>> {
  using type = flat_options<Options...>;
};

template <class... Options>
request make_request(const Options&... options) {
  request r;
  (option_handler<Options>::apply(r, options), ...);
  return r;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
