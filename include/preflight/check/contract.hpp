// pf::needs, and the code that runs a contract on a launch's arguments.
#pragma once

#include <preflight/check/launch_shape.hpp>
#include <preflight/check/status.hpp>
#include <preflight/describe/buffer.hpp>
#include <preflight/describe/trait_handler.hpp>
#include <preflight/support/text.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct filled_buffer {
  memory_range range;
  element_type element;
  int position;  // of the argument, from 1; 0 if it is not known
};

// How the dry run learns which buffers a contract needs filled.
struct fill_listener {
  void (*notify)(const void* own, const filled_buffer& buffer);
  const void* own;
};

struct contract_inputs {
  const description& described;
  const launch_shape& shape;
  void* const* arguments;
  long long (*bytes_left_at)(const void* pointer);  // null unless raw pointers' lengths are looked up
  const fill_listener* listener = nullptr;
};

// What a contract has required of one pointer argument so far.
struct pointer_requirements {
  long long bytes;
  unsigned long long apart_from;  // a bit for each of the first 64 arguments
  bool is_filled;                 // and of unknown length
};

// Appends a length: "4092 B (1023 float)".
PREFLIGHT_COLD inline void add_length(text& out, wide bytes, long long element_bytes, spelling element) {
  out.add("%s B", decimal(bytes).c_str());
  if (!element) return;
  out.add(" (%s%s ", bytes % element_bytes != 0 ? "room for " : "", decimal(bytes / element_bytes).c_str());
  out.add_name(element);
  out.add(")");
}

template <auto Contract, class... Parameters>
struct contract_runner;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// Checks a contract's requirements. The first unmet one refuses the launch, with the errc named below.
/// Members never throw or wait.
///
///   void scale_needs(pf::needs& need, pf::buffer<float> x, int n) { need.length(x, n); }
///   inline constexpr pf::kernel<scale, pf::contract<scale_needs>> scale_kernel{};
class needs {
 public:
  /// Not copyable: it is valid only while the contract runs.
  needs(const needs&) = delete;
  needs& operator=(const needs&) = delete;

  /// Requires at least the product of the factors, in elements (errc::pointer). A factor below 1 makes it 0.
  template <class T, class... Factors>
  PREFLIGHT_INLINE void length(const buffer<T>& given, Factors... factors) noexcept {
    const detail::wide bytes = product(factors...) * detail::element_bytes<T>;
    const long long has = detail::buffer_access::bytes(given);
    const int position = detail::buffer_access::position(given);
    if (has != detail::unknown_length && PREFLIGHT_UNLIKELY(bytes > has))
      return refuse_length("argument", position, errc::pointer, has, bytes, detail::element_of<T>());
    if (position == 0 || bytes <= stated_[position - 1].bytes) return;
    stated_[position - 1].bytes = detail::bytes_in<char>(bytes);
    if (PREFLIGHT_UNLIKELY(stated_[position - 1].apart_from != 0)) check_apart_again(position);
  }

  /// Requires as many elements of a shared_span (errc::shared_memory).
  template <class T, unsigned long Alignment, class... Factors>
  PREFLIGHT_INLINE void length(const shared_span<T, Alignment>& span, Factors... factors) noexcept {
    const detail::wide count = product(factors...);
    if (PREFLIGHT_LIKELY(count <= span.size())) return;
    refuse_length("shared_span", span_number(&span), errc::shared_memory, span.size() * sizeof(T),
                  count * sizeof(T), detail::element_of<T>());
  }

  /// Requires as many elements of the descriptor's type in extern shared memory (errc::shared_memory).
  template <class... Factors>
  PREFLIGHT_INLINE void shared(Factors... factors) noexcept {
    const detail::shared_array& array = launch_.described.arrays[0];
    const long long each = array.element ? array.element_bytes : 1;
    const detail::wide bytes = product(factors...) * each;
    if (PREFLIGHT_LIKELY(bytes <= launch_.shape.shared_bytes)) return;
    refuse_length("extern shared memory", 0, errc::shared_memory, launch_.shape.shared_bytes, bytes,
                  {each, array.element});
  }

  /// Requires at least this many threads along each axis of the grid, as pf::cover gives (errc::grid).
  template <class X, class Y = int, class Z = int>
  PREFLIGHT_INLINE void threads(X x, Y y = 1, Z z = 1) noexcept {
    const detail::extent wanted{detail::widen(x), detail::widen(y), detail::widen(z)};
    const dim3& grid = launch_.shape.grid;
    const dim3& block = launch_.shape.block;
    const detail::extent has{1LL * grid.x * block.x, 1LL * grid.y * block.y, 1LL * grid.z * block.z};
    if (PREFLIGHT_UNLIKELY(wanted.x > has.x || wanted.y > has.y || wanted.z > has.z))
      refuse_threads(wanted, has);
  }

  /// Requires that the buffer starts at a multiple of this many bytes (errc::pointer).
  template <class T>
  PREFLIGHT_INLINE void aligned(const buffer<T>& given, std::size_t bytes) noexcept {
    const auto address = reinterpret_cast<std::size_t>(given.data());
    if (PREFLIGHT_UNLIKELY(bytes == 0 || address % bytes != 0))
      refuse_alignment(detail::buffer_access::position(given), address, bytes);
  }

  /// Requires no overlap (errc::pointer). A raw pointer has the size given to `length`, or else one byte.
  template <class A, class B>
  PREFLIGHT_INLINE void apart(const buffer<A>& a, const buffer<B>& b) noexcept {
    const int first = detail::buffer_access::position(a);
    const int second = detail::buffer_access::position(b);
    if (first > 0 && first <= 64 && second > 0 && second <= 64) {
      stated_[first - 1].apart_from |= 1ULL << (second - 1);
      stated_[second - 1].apart_from |= 1ULL << (first - 1);
    }
    check_apart(first, first > 0 ? accessed_range(first) : detail::view_of(a), second,
                second > 0 ? accessed_range(second) : detail::view_of(b));
  }

  /// Requires that the launch writes every element (errc::grid). Only the dry run checks this. A raw pointer
  /// has the size given to `length`.
  template <class T>
  PREFLIGHT_INLINE void filled(const buffer<T>& given) noexcept {
    if (PREFLIGHT_UNLIKELY(launch_.listener))
      require_filled({{given.data(), detail::buffer_access::bytes(given)},
                      detail::element_of<T>(),
                      detail::buffer_access::position(given)});
  }

  /// Requires any other condition (errc::argument). `what` describes it, as in "cols is a multiple of 4".
  PREFLIGHT_INLINE void that(bool holds, const char* what) noexcept {
    if (PREFLIGHT_UNLIKELY(!holds) && fail(errc::argument))
      why_->add("the kernel's contract is not met. It needs that %s.", what ? what : "a condition holds");
  }

 private:
  template <auto, class...>
  friend struct detail::contract_runner;

  PREFLIGHT_INLINE needs(const detail::contract_inputs& launch, detail::pointer_requirements* stated,
                         detail::text* why)
      : launch_(launch), stated_(stated), why_(why) {}

  // Saturates at 2^90, which exceeds any length and leaves room to multiply by an element's size.
  template <class... Factors>
  PREFLIGHT_INLINE static detail::wide product(Factors... factors) noexcept {
    static_assert(sizeof...(Factors) > 0, "preflight: a length needs a count. Give one, or several factors.");
    constexpr detail::wide maximum = detail::wide{1} << 90;
    const detail::wide each[] = {detail::widen(factors)..., 1};
    detail::wide all = 1;
    for (const detail::wide factor : each) {
      if (factor < 1) return 0;
      all = PREFLIGHT_UNLIKELY((all | factor) >> 45 != 0) && all > maximum / factor ? maximum : all * factor;
    }
    return all;
  }

  // Records a failure. Returns true if the caller should format it: it is the first, and a message is wanted.
  PREFLIGHT_INLINE bool fail(errc code) noexcept {
    const bool is_first = code_ == errc::ok;
    if (is_first) code_ = code;
    return is_first && why_;
  }

  // Uses a raw pointer's required length, since the rest of its allocation may hold other arrays.
  PREFLIGHT_INLINE detail::memory_range accessed_range(int position) const noexcept {
    detail::memory_range range = detail::range_in(launch_.arguments[position - 1]);
    const long long stated = stated_[position - 1].bytes;
    if (range.bytes == detail::unknown_length) range.bytes = stated >= 0 ? stated : 1;
    return range;
  }

  PREFLIGHT_INLINE void check_apart(int first, detail::memory_range a, int second,
                                    detail::memory_range b) noexcept {
    const auto from = static_cast<long long>(reinterpret_cast<std::size_t>(b.start) -
                                             reinterpret_cast<std::size_t>(a.start));
    if (PREFLIGHT_LIKELY(from >= a.bytes || from <= -b.bytes)) return;
    if (!a.start || !b.start || a.bytes == 0 || b.bytes == 0 || !fail(errc::pointer)) return;
    why_->add(
        "argument %d (%lld B at %p) overlaps argument %d (%lld B at %p), and the kernel's contract needs "
        "them apart. Give each memory of its own.",
        first, a.bytes, a.start, second, b.bytes, b.start);
  }

  PREFLIGHT_LOCAL void check_apart_again(int position) noexcept {
    for (unsigned long long others = stated_[position - 1].apart_from; others != 0; others &= others - 1) {
      const int other = __builtin_ctzll(others) + 1;
      check_apart(position, accessed_range(position), other, accessed_range(other));
    }
  }

  // A raw pointer waits for the end of the contract, since its length may come later.
  PREFLIGHT_COLD void require_filled(const detail::filled_buffer& given) noexcept {
    if (given.range.bytes == detail::unknown_length && given.position != 0) {
      stated_[given.position - 1].is_filled = true;
    } else {
      launch_.listener->notify(launch_.listener->own, given);
    }
  }

  PREFLIGHT_COLD void require_raw_pointers_filled() noexcept {
    for (int i = 0; i < launch_.described.parameter_count; ++i) {
      if (!stated_[i].is_filled) continue;
      const detail::memory_range range{detail::range_in(launch_.arguments[i]).start,
                                       stated_[i].bytes >= 0 ? stated_[i].bytes : detail::unknown_length};
      launch_.listener->notify(launch_.listener->own,
                               {range, launch_.described.parameters[i].element, i + 1});
    }
  }

  PREFLIGHT_COLD int span_number(const void* span) const noexcept {
    const int spans = launch_.described.span_count;
    void* const* const slots = launch_.arguments + launch_.described.parameter_count - spans;
    for (int i = 0; i < spans; ++i) {
      if (std::memcmp(slots[i], span, sizeof(detail::span_slot)) == 0) return i + 1;
    }
    return 0;
  }

  // `number` is the argument's or the span's position, or 0 to print none.
  PREFLIGHT_COLD void refuse_length(const char* what, int number, errc code, long long has,
                                    detail::wide wanted, detail::element_type element) noexcept {
    if (!fail(code)) return;
    why_->add("%s%s%.0d has ", what, number != 0 ? " " : "", number);
    add_length(*why_, has, element.bytes, element.name);
    why_->add(", and the kernel's contract needs at least ");
    add_length(*why_, wanted, element.bytes, element.name);
    why_->add(".");
  }

  PREFLIGHT_COLD void refuse_threads(const detail::extent& wanted, const detail::extent& has) noexcept {
    if (wanted.x < 1 || wanted.y < 1 || wanted.z < 1 || !fail(errc::grid)) return;
    const int axis = wanted.x > has.x ? 0 : wanted.y > has.y ? 1 : 2;
    why_->add(
        "the grid has %lld threads along %c, and the kernel's contract needs %s. Give pf::cover the same "
        "numbers as need.threads, in the same order.",
        static_cast<long long>(has[axis]), "xyz"[axis], detail::decimal(wanted[axis]).c_str());
  }

  PREFLIGHT_COLD void refuse_alignment(int position, std::size_t address, std::size_t bytes) noexcept {
    if (!fail(errc::pointer)) return;
    why_->add("argument %d (0x%zx) is misaligned: the kernel's contract needs a multiple of %zu B.", position,
              address, bytes);
  }

  const detail::contract_inputs& launch_;
  detail::pointer_requirements* stated_;
  detail::text* why_;
  errc code_ = errc::ok;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Calls a contract with type-erased arguments. `Parameters` are its parameters after the pf::needs.
template <auto Contract, class... Parameters>
struct PREFLIGHT_LOCAL contract_runner {
  static errc run(const contract_inputs& launch, text* why) noexcept {
    return run_with(launch, why, std::index_sequence_for<Parameters...>{});
  }

  template <std::size_t... Index>
  PREFLIGHT_INLINE static errc run_with(const contract_inputs& launch, text* why,
                                        std::index_sequence<Index...> /*indices*/) noexcept {
    pointer_requirements stated[] = {(static_cast<void>(Index), pointer_requirements{-1, 0, false})..., {}};
    needs need(launch, stated, why);
    Contract(need, argument_at<Parameters>(launch, Index)...);
    if (PREFLIGHT_UNLIKELY(launch.listener)) need.require_raw_pointers_filled();
    return need.code_;
  }

  template <class Parameter>
  PREFLIGHT_INLINE static decltype(auto) argument_at(const contract_inputs& launch, int index) noexcept {
    const void* const value = launch.arguments[index];
    if constexpr (is_span<Parameter>) {
      Parameter span;
      std::memcpy(static_cast<void*>(&span), value, sizeof(span));
      return span;
    } else if constexpr (is_buffer<Parameter>) {
      const parameter& declared = launch.described.parameters[index];
      memory_range range = declared.view ? declared.view(value) : range_in(value);
      if (range.bytes == unknown_length && launch.bytes_left_at)
        range.bytes = launch.bytes_left_at(range.start);
      Parameter result;
      buffer_access::set(result, range, declared.view ? 0 : index + 1);
      return result;
    } else {
      return *static_cast<const Parameter*>(value);
    }
  }
};

// Whether a contract's parameter matches the kernel's. Handles and opaque pointers stay pointers.
template <class Own, class Kernels>
inline constexpr bool matches_parameter =
    std::is_same_v<Own, Kernels> && parameter_of<Kernels>().pointee != pointee_kind::memory;
template <class Own, class Pointee>
inline constexpr bool matches_parameter<buffer<Own>, Pointee*> =
    std::is_same_v<Own, Pointee> || std::is_same_v<Own, const Pointee>;

template <auto Contract, class Function = decltype(Contract)>
struct contract_traits {
  template <class... Parameters>
  static constexpr bool fits() {
    return false;
  }
};

template <auto Contract, bool Noexcept, class... Own>
struct contract_traits<Contract, void (*)(needs&, Own...) noexcept(Noexcept)> {
  using runner = contract_runner<Contract, plain<std::decay_t<Own>>...>;

  template <class... Parameters>
  static constexpr bool fits() {
    if constexpr (sizeof...(Own) == sizeof...(Parameters)) {
      return ((matches_parameter<plain<std::decay_t<Own>>, Parameters> &&
               std::is_convertible_v<const std::decay_t<Own>&, Own>) &&
              ...);
    } else {
      return false;
    }
  }
};

template <auto Contract>
struct trait_handler<contract<Contract>> : trait_base<contract<nullptr>> {
  static constexpr void apply(description& d) { d.contract = contract_traits<Contract>::runner::run; }
};

template <class Trait, class... Parameters>
inline constexpr bool fits_kernel = true;
template <auto Contract, class... Parameters>
inline constexpr bool fits_kernel<contract<Contract>, Parameters...> =
    contract_traits<Contract>::template fits<Parameters...>();

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
