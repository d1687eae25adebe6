// pf::matvec: y = alpha A x + beta y for a dense matrix.
#pragma once

#include <cstdint>
#include <preflight/matvec/dense_launch.cuh>
#include <preflight/matvec/device.hpp>
#include <preflight/matvec/refusal.hpp>
#include <preflight/preflight.cuh>
#include <type_traits>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// How a matrix lies in memory.
enum class matrix_layout {
  row_major,  ///< The elements of a row are adjacent.
  col_major,  ///< The elements of a column are adjacent.
};

/// Short for matrix_layout::row_major.
inline constexpr matrix_layout row_major = matrix_layout::row_major;
/// Short for matrix_layout::col_major.
inline constexpr matrix_layout col_major = matrix_layout::col_major;

/// The product for one shape on the device that is current when it is made. It owns a workspace, so it can be
/// moved but not copied, and serves one stream at a time. Everything here throws pf::error.
template <class T>
class matvec {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double> || std::is_same_v<T, __half> ||
                    std::is_same_v<T, __nv_bfloat16>,
                "preflight: matvec takes float, double, __half or __nv_bfloat16.");

 public:
  /// The type of alpha, beta and the sums: float for the half types.
  using scalar_type = detail::linalg::sum_type<T>;

  /// For a matrix with no padding.
  matvec(std::int64_t rows, std::int64_t cols, matrix_layout layout)
      : matvec(rows, cols, layout, layout == row_major ? cols : rows) {}

  /// `leading_dimension` counts the elements from one row to the next, or one column for col_major.
  matvec(std::int64_t rows, std::int64_t cols, matrix_layout layout, std::int64_t leading_dimension)
      : problem_(checked_problem(rows, cols, layout, leading_dimension)),
        device_(detail::linalg::current_device(who)) {
    using namespace detail::linalg;
    if (problem_.shape.extent() == 0) return;

    // Alignment shows only at the call, so both cases are planned now.
    const int sms = count_sms(who);
    dense_problem misaligned = problem_;
    misaligned.pointers_aligned = false;
    aligned_ = plan_dense<T>(problem_, choose_tile(problem_, sms));
    misaligned_ = plan_dense<T>(misaligned, choose_tile(misaligned, sms));

    const std::int64_t mailboxes = larger(aligned_.mailboxes, misaligned_.mailboxes);
    if (mailboxes > 0) workspace_ = allocate_zeroed<mailbox<scalar_type>>(who, mailboxes);
  }

  /// Queues y = alpha A x + beta y. With beta = 0, y is not read; with alpha = 0, neither are A and x.
  template <bool PerThreadStream = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM>
  void operator()(scalar_type alpha, const T* a, const T* x, scalar_type beta, T* y,
                  cudaStream_t stream) const {
    launch(alpha, a, x, beta, y, detail::linalg::spell_out(stream, PerThreadStream));
  }

  /// The same on the default stream.
  template <bool PerThreadStream = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM,
            bool RequireStream = PREFLIGHT_FILE_REQUIRES_STREAM>
  void operator()(scalar_type alpha, const T* a, const T* x, scalar_type beta, T* y) const {
    launch(alpha, a, x, beta, y, detail::linalg::default_stream<PerThreadStream, RequireStream>());
  }

 private:
  static constexpr const char* who = "matvec";

  static detail::linalg::dense_problem checked_problem(long long rows, long long cols, matrix_layout layout,
                                                       long long pitch) {
    using namespace detail::linalg;
    require_size(who, "rows", rows);
    require_size(who, "cols", cols);
    const bool by_rows = layout == row_major;
    const long long lines = by_rows ? rows : cols;
    const long long length = by_rows ? cols : rows;
    if (pitch < length) {
      refuse(errc::argument,
             "%s: the leading dimension is %lld, but a %s matrix with %lld %s needs at least that many.", who,
             pitch, by_rows ? "row-major" : "column-major", length, by_rows ? "cols" : "rows");
    }
    // Adjacent lines of one element are one line of the other layout, which is read in whole packs.
    if (pitch == 1 && length == 1 && lines > 1 && lines <= max_elements) {
      return {{1, lines, round_up(lines, pack_size<T>)}, !by_rows, sizeof(T)};
    }
    // The pitch of a single line is never used, so it may as well be an aligned one.
    if (lines <= 1) pitch = round_up(smaller(length, max_elements + 1), pack_size<T>);
    if (larger(pitch, 1LL) > max_elements / larger(lines, 1LL)) {
      refuse(errc::argument,
             "%s: %lld rows x %lld cols with leading dimension %lld is over the limit of 2^48 elements.", who,
             rows, cols, pitch);
    }
    return {{lines, length, pitch}, by_rows, sizeof(T)};
  }

  // y may lie in the padding between two lines, as when both are parts of one larger matrix.
  void require_y_apart_from(const T* a, const T* y) const {
    using namespace detail::linalg;
    const dense_shape& shape = problem_.shape;
    const std::int64_t start = elements_between(a, y);
    if (start >= shape.extent() || start + problem_.outputs() <= 0) return;
    const std::int64_t place = start % shape.pitch;
    if (place < shape.length || place + problem_.outputs() > shape.pitch) refuse_overlap(who, "a");
  }

  void launch(scalar_type alpha, const T* a, const T* x, scalar_type beta, T* y, cudaStream_t stream) const {
    using namespace detail::linalg;
    const std::int64_t rows = problem_.outputs();
    const std::int64_t cols = problem_.inputs();
    if (rows == 0) return;
    require_pointer(who, "y", y);
    if (cols > 0) {
      require_pointer(who, "a", a);
      require_pointer(who, "x", x);
      require_apart(who, y, rows, "x", x, cols);
      require_y_apart_from(a, y);
    }
    require_device(who, device_);

    if (cols == 0 || alpha == 0) {
      kernel<scale_vector<T>>{}.configure(cover(rows), block<256>(), stream)(y, rows, beta);
      return;
    }
    const bool aligned = misalignment(a) == 0 && (misalignment(x) == 0 || !problem_.lines_are_rows);
    const dense_launch<T>& chosen = aligned ? aligned_ : misaligned_;
    if (!chosen.run || (chosen.mailboxes > 0 && !workspace_)) refuse_moved_from(who);
    chosen.run({a, x, y, alpha, beta, workspace_.get()}, stream);
  }

  detail::linalg::dense_problem problem_;
  int device_;
  detail::linalg::dense_launch<T> aligned_;
  detail::linalg::dense_launch<T> misaligned_;
  detail::linalg::device_memory<detail::linalg::mailbox<scalar_type>> workspace_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
