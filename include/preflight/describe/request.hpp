// Folds the options of one configure call into a request, whatever their order.
#pragma once

#include <preflight/describe/options.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

inline constexpr int max_options = 16;

struct request {
  grid_kind grid_counts = grid_kind::blocks;
  extent grid;

  bool automatic_block = true;  // also when exact_block lets the caller leave it out
  extent block;

  int shared_given = 0;
  wide shared_counts[max_shared_arrays] = {};

  bool has_cluster = false;
  extent cluster;

  bool cooperative = false;
  bool overlap_previous = false;
  double min_occupancy = 0;
};

enum class option_kind {
  none,
  grid,
  block,
  shared,
  stream,
  occupancy,
  cluster,
  overlap,
  attribute,
  bare,
  unknown
};

// What the compile gate knows of an option: its kind, and its numbers where they are constants.
struct option_facts {
  option_kind kind = option_kind::none;
  bool constant = false;
  extent value = {};
};

template <class Option>
struct option_traits {
  static constexpr option_facts facts = {
      std::is_convertible_v<const Option&, cudaStream_t>             ? option_kind::stream
      : std::is_arithmetic_v<Option> || std::is_same_v<Option, dim3> ? option_kind::bare
                                                                     : option_kind::unknown};
  using elements = type_list<>;
};

template <option_kind Kind, class... Elements>
struct run_time_option {
  static constexpr option_facts facts = {Kind};
  using elements = type_list<Elements...>;
};

template <>
struct option_traits<no_option> : run_time_option<option_kind::none> {};

template <>
struct option_traits<attribute_option> : run_time_option<option_kind::attribute> {};

template <grid_kind Kind>
struct option_traits<grid_option<Kind>> : run_time_option<option_kind::grid> {
  static constexpr void apply(request& r, const grid_option<Kind>& option) {
    r.grid_counts = Kind;
    r.grid = option.size;
  }
};

template <long long X, long long Y, long long Z>
struct option_traits<constant_grid<X, Y, Z>> : run_time_option<option_kind::grid> {
  static constexpr option_facts facts = {option_kind::grid, true, {X, Y, Z}};
  static constexpr void apply(request& r, constant_grid<X, Y, Z> /*option*/) { r.grid = {X, Y, Z}; }
};

template <>
struct option_traits<block_option> : run_time_option<option_kind::block> {
  static constexpr void apply(request& r, const block_option& option) {
    r.automatic_block = false;
    r.block = option.size;
  }
};

template <long long X, long long Y, long long Z>
struct option_traits<constant_block<X, Y, Z>> : run_time_option<option_kind::block> {
  static constexpr option_facts facts = {option_kind::block, true, {X, Y, Z}};
  static constexpr void apply(request& r, constant_block<X, Y, Z> /*option*/) {
    r.automatic_block = false;
    r.block = {X, Y, Z};
  }
};

template <>
struct option_traits<automatic_block> : run_time_option<option_kind::block> {
  static constexpr void apply(request& r, automatic_block /*option*/) { r.automatic_block = true; }
};

template <class T>
struct option_traits<shared_option<T>> : run_time_option<option_kind::shared, T> {
  static constexpr void apply(request& r, const shared_option<T>& option) {
    r.shared_counts[r.shared_given++] = option.count;
  }
};

template <class T, long long Count>
struct option_traits<constant_shared<T, Count>> : run_time_option<option_kind::shared, T> {
  static constexpr option_facts facts = {option_kind::shared, true, {Count}};
  static constexpr void apply(request& r, constant_shared<T, Count> /*option*/) {
    r.shared_counts[r.shared_given++] = Count;
  }
};

template <>
struct option_traits<occupancy_option> : run_time_option<option_kind::occupancy> {
  static constexpr void apply(request& r, occupancy_option option) { r.min_occupancy = option.fraction; }
};

template <>
struct option_traits<cluster_option> : run_time_option<option_kind::cluster> {
  static constexpr void apply(request& r, const cluster_option& option) {
    r.has_cluster = true;
    r.cluster = option.size;
  }
};

template <>
struct option_traits<overlap_option> : run_time_option<option_kind::overlap> {
  static constexpr void apply(request& r, overlap_option option) { r.overlap_previous = option.enable; }
};

// The stream and the attributes are the runtime's to take.
template <class Option>
PREFLIGHT_INLINE constexpr void apply_option(request& r, const Option& option) {
  constexpr option_kind kind = option_traits<Option>::facts.kind;
  if constexpr (kind != option_kind::none && kind != option_kind::stream && kind != option_kind::attribute)
    option_traits<Option>::apply(r, option);
}

template <class... Options>
PREFLIGHT_INLINE constexpr request make_request(const Options&... options) {
  request r;
  (apply_option(r, options), ...);
  return r;
}

template <class Option>
PREFLIGHT_INLINE inline void take_stream(cudaStream_t& stream, const Option& option) {
  if constexpr (option_traits<Option>::facts.kind == option_kind::stream) stream = option;
}

template <class... Options>
PREFLIGHT_INLINE inline cudaStream_t stream_among(const Options&... options) {
  cudaStream_t stream = nullptr;
  (take_stream(stream, options), ...);
  return stream;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
