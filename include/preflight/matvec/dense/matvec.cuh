// pf::matvec: y = alpha A x + beta y for a dense matrix.
#pragma once

#include <cstdint>
#include <memory>
#include <preflight/matvec/call.hpp>
#include <preflight/matvec/dense/launch.cuh>
#include <preflight/matvec/tiled_plan.hpp>
#include <preflight/preflight.cuh>
#include <type_traits>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// How a matrix is stored.
enum class matrix_layout {
  row_major,  ///< The elements of a row are adjacent.
  col_major,  ///< The elements of a column are adjacent.
};

/// Short for matrix_layout::row_major.
inline constexpr matrix_layout row_major = matrix_layout::row_major;
/// Short for matrix_layout::col_major.
inline constexpr matrix_layout col_major = matrix_layout::col_major;

/// y = alpha A x + beta y for one matrix shape, on the device that is current at construction. Any streams,
/// threads and graphs may use it at once. It can be moved but not copied, and a move never throws or waits.
///
///     const pf::matvec<float> product(rows, cols, pf::row_major);
///     product(1.0f, a, x, 0.0f, y, stream);
template <class T>
class matvec {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double> || std::is_same_v<T, __half> ||
                    std::is_same_v<T, __nv_bfloat16>,
                "preflight: matvec takes float, double, __half or __nv_bfloat16.");

  using matrix = detail::linalg::operand<2, const T>;
  using input = detail::linalg::operand<3, const T>;
  using output = detail::linalg::operand<5, T>;
  using none = detail::no_option;

 public:
  /// The type of alpha, beta and the sums: float for the half types.
  using scalar_type = detail::linalg::sum_type<T>;

  /// For a matrix with no padding. Throws and waits as the next constructor does.
  matvec(std::int64_t rows, std::int64_t cols, matrix_layout layout, call_site at = {})
      : matvec(rows, cols, layout, layout == row_major ? cols : rows, at) {}

  /// `leading_dimension` counts the elements from one row to the next, or one column for col_major. Throws
  /// pf::error for a negative size, a short leading dimension, over 2^48 elements, or no usable GPU. It
  /// enqueues nothing, and waits only for CUDA to load its kernels.
  matvec(std::int64_t rows, std::int64_t cols, matrix_layout layout, std::int64_t leading_dimension,
         call_site at = {})
      : problem_(checked_problem({name, at}, rows, cols, layout, leading_dimension)),
        gpu_(detail::linalg::current_gpu({name, at},
                                         reinterpret_cast<const void*>(&detail::linalg::scale_vector<T>))) {
    if (problem_.shape.extent() == 0) return;
    // The pointers' alignment is known only at the call, so both cases are planned now.
    plans_ = std::make_unique<plan[]>(2);
    for (const bool aligned : {false, true})
      plans_[aligned] = plan(problem_for(aligned), choose_tile(problem_for(aligned), gpu_), gpu_, at);
  }

  /// Enqueues the product, and does not wait for it. With beta = 0, y is not read; with alpha = 0, neither
  /// are A and x. Each array is a pointer or a pf::buffer. The options are a stream, overlap_previous if the
  /// previous kernel does not write A, and a call_site, in any order. Throws pf::error, and launches nothing,
  /// for a null, misaligned or short array, a y that overlaps an input, another current device, a moved-from
  /// object, or any cause that fails other launches.
  template <bool PerThreadStream = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM,
            detail::missing_stream Missing = PREFLIGHT_FILE_MISSING_STREAM, class O1 = none, class O2 = none,
            class O3 = none, std::enable_if_t<std::is_class_v<O1>, int> = 0>
  void operator()(scalar_type alpha, const matrix& a, const input& x, scalar_type beta, const output& y,
                  const O1& o1 = {}, const O2& o2 = {}, const O3& o3 = {}, call_site at = {}) const {
    launch(detail::linalg::read_options<PerThreadStream, Missing>({name, at}, o1, o2, o3), alpha, a, x, beta,
           y);
  }

  /// The same with a cudaStream_t first, which may be 0.
  template <bool PerThreadStream = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM, class O2 = none, class O3 = none>
  void operator()(scalar_type alpha, const matrix& a, const input& x, scalar_type beta, const output& y,
                  cudaStream_t stream, const O2& o2 = {}, const O3& o3 = {}, call_site at = {}) const {
    launch(detail::linalg::read_options<PerThreadStream, detail::missing_stream::is_default>({name, at},
                                                                                             stream, o2, o3),
           alpha, a, x, beta, y);
  }

 private:
  friend struct detail::linalg::tunable<matvec>;
  using plan = detail::linalg::tiled_plan<detail::linalg::dense_kernels_of<T>>;

  static constexpr const char* name = "matvec";

  static detail::linalg::dense_problem checked_problem(const detail::linalg::call_checker& checker,
                                                       long long rows, long long cols, matrix_layout layout,
                                                       long long pitch) {
    using namespace detail::linalg;
    checker.require_size("rows", rows);
    checker.require_size("cols", cols);
    const bool by_rows = layout == row_major;
    const long long lines = by_rows ? rows : cols;
    const long long length = by_rows ? cols : rows;
    if (pitch < length) {
      checker.refuse(errc::argument,
                     "the leading dimension is %lld, but a %s matrix with %lld %s needs at least that many.",
                     pitch, by_rows ? "row-major" : "column-major", length, by_rows ? "cols" : "rows");
    }
    // Adjacent lines of one element are one line of the other layout, which is read in whole packs.
    if (pitch == 1 && length == 1 && lines > 1 && lines <= max_elements) {
      return {{1, lines, round_up(lines, pack_size<T>)}, !by_rows, sizeof(T)};
    }
    // The pitch of a single line is never used, so an aligned one is chosen.
    if (lines <= 1) pitch = round_up(min_of(length, max_elements + 1), pack_size<T>);
    if (max_of(pitch, 1LL) > max_elements / max_of(lines, 1LL)) {
      checker.refuse(errc::argument,
                     "%lld rows x %lld cols with leading dimension %lld is over the limit of 2^48 elements.",
                     rows, cols, pitch);
    }
    return {{lines, length, pitch}, by_rows, sizeof(T)};
  }

  detail::linalg::dense_problem problem_for(bool aligned) const {
    detail::linalg::dense_problem problem = problem_;
    problem.pointers_aligned = aligned;
    return problem;
  }

  bool are_aligned(const T* a, const T* x) const {
    using detail::linalg::misalignment;
    return misalignment(a) == 0 && (misalignment(x) == 0 || !problem_.lines_are_rows);
  }

  void require_pointers(const detail::linalg::call_checker& checker, const T* a, const T* x,
                        const T* y) const {
    const detail::linalg::dense_shape& shape = problem_.shape;
    const std::int64_t rows = problem_.outputs();
    checker.require_pointer("y", y);
    if (problem_.inputs() == 0) return;
    checker.require_pointer("a", a);
    checker.require_pointer("x", x);
    checker.require_no_overlap(y, rows, "x", x, problem_.inputs());

    // y may lie in the padding between two lines, as when both are parts of one larger matrix.
    const std::int64_t start = checker.elements_between(a, y);
    if (start >= shape.extent() || start + rows <= 0) return;
    const std::int64_t place = start % shape.pitch;
    if (place < shape.length || place + rows > shape.pitch) checker.refuse_overlap("a");
  }

  plan& plan_for(const detail::linalg::call_checker& checker, bool aligned) const {
    if (!plans_) checker.fail(errc::argument, "this object was moved from.");
    return plans_[aligned];
  }

  void launch(const detail::linalg::product_call& call, scalar_type alpha, const matrix& a, const input& x,
              scalar_type beta, const output& y) const {
    using namespace detail::linalg;
    const std::int64_t rows = problem_.outputs();
    if (rows == 0) return;
    require_pointers(call.checker, a.data, x.data, y.data);
    call.require_runs_on(gpu_);
    if (problem_.inputs() == 0 || alpha == 0) {
      kernel<scale_vector<T>, contract<scaling_needs<T>>>{}.configure(
          cover(rows), block<256>(), call.stream, overlap_previous(call.overlaps), call.checker.site)(
          alpha, nullptr, nullptr, beta, y.for_launch, rows);
    } else {
      plan_for(call.checker, are_aligned(a.data, x.data))
          .launch(call, alpha, a.for_launch, x.for_launch, beta, y.for_launch);
    }
  }

  detail::linalg::dense_problem problem_;
  detail::linalg::gpu_facts gpu_;
  std::unique_ptr<plan[]> plans_;  // by whether the pointers are aligned
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
