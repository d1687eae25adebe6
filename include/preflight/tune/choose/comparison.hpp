// Compares each candidate's outputs with those of the reference, which is the first candidate.
#pragma once

#include <preflight/tune/choose/state.hpp>
#include <preflight/tune/choose/varied_inputs.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

// The relative error of summing thousands of terms in another order, with a margin.
inline double default_tolerance(number_format format) {
  switch (format.kind) {
    case number_kind::half:
      return 4e-3;
    case number_kind::bfloat:
      return 2e-2;
    case number_kind::real:
      return format.bytes == sizeof(float) ? 1e-4 : 1e-10;
    case number_kind::raw:
    case number_kind::unsigned_integer:
    case number_kind::signed_integer:
      break;
  }
  return 0;
}

// A tolerance for the element type itself wins over one for the scalars that it is made of.
inline comparison_rule rule_for(const erased_argument& given, address_range range,
                                const std::vector<tolerance_rule>& rules) {
  const auto name_of = [](spelling element) { return std::string_view(element ? element() : ""); };
  auto found = std::find_if(rules.begin(), rules.end(), [&](const tolerance_rule& each) {
    return name_of(each.element) == name_of(given.element.name) &&
           (range.begin | range.end) % each.format.bytes == 0;
  });
  if (found == rules.end()) {
    found = std::find_if(rules.begin(), rules.end(), [&](const tolerance_rule& each) {
      return each.is_for_every_element && each.format.kind == given.format.kind &&
             each.format.bytes == given.format.bytes;
    });
  }
  const tolerance_rule rule =
      found != rules.end() ? *found
                           : tolerance_rule{nullptr, given.format, true, default_tolerance(given.format)};
  return {(range.end - range.begin) / rule.format.bytes, rule.format, rule.absolute, rule.relative};
}

// `bits` holds one number, zero-extended.
inline std::string format_number(std::uint64_t bits, number_format format) {
  const auto single = [](std::uint64_t word) { return bit_copy<float>(static_cast<std::uint32_t>(word)); };
  const unsigned unused = 64 - 8 * format.bytes;
  text out;
  switch (format.kind) {
    case number_kind::raw:
      out.add("0x%02llx", static_cast<unsigned long long>(bits));
      break;
    case number_kind::unsigned_integer:
      return std::to_string(bits);
    case number_kind::signed_integer:
      return std::to_string(static_cast<long long>(bits << unused) >> unused);
    case number_kind::half: {
      const auto exponent = static_cast<int>(bits >> 10 & 31);
      const auto digits = static_cast<double>((bits & 1023) + (exponent != 0 ? 1024 : 0));
      if (exponent == 31 && (bits & 1023) != 0) return "nan";
      out.add("%s", bits >> 15 != 0 ? "-" : "");
      exponent == 31 ? out.add("inf") : out.add("%.5g", std::ldexp(digits, std::max(exponent, 1) - 25));
      break;
    }
    case number_kind::bfloat:
      out.add("%.4g", single(bits << 16));
      break;
    case number_kind::real:
      format.bytes == sizeof(float) ? out.add("%.9g", single(bits))
                                    : out.add("%.17g", bit_copy<double>(bits));
      break;
  }
  return out.c_str();
}

// Each candidate is compared in up to three passes. The first starts from the user's data. The second
// perturbs the outputs so that they cannot already hold the answer, which exposes a skipped write. The third
// replaces degenerate inputs (see varied_inputs).
class PREFLIGHT_LOCAL output_comparison {
 public:
  output_comparison(timer& session, const erased_arguments& arguments, const tuner_settings& settings)
      : gpu_(session.gpu), data_(session.data), reference_(in_quotes(settings.candidates[0]->name)) {
    for (const region& each : data_.user.regions) {
      offsets_.push_back(bytes_ + each.start % buffer_copies::alignment);
      if (each.is_writable) bytes_ += buffer_copies::padded_bytes(each);
    }
    for (const argument_pointer& each : data_.user.pointers) {
      const erased_argument& given = arguments[each.argument];
      const auto position = static_cast<int>(each.argument + 1);
      if (!given.is_writable || each.is_in_buffer ||
          std::count(settings.ignored.begin(), settings.ignored.end(), position) != 0)
        continue;
      outputs_.push_back(
          {each, given, rule_for(given, each.range, settings.tolerances), data_.user.offset_of(each)});
    }
    const std::size_t free = gpu_.free_bytes();
    memory_ = device_memory(2 * bytes_);
    if (memory_.start() == 0) fail_for_memory(3 * bytes_, free);
  }

  // Runs a candidate on slot 0. One of the next two then takes its result.
  template <class Enqueue>
  void run(const Enqueue& enqueue) {
    data_.restore_first_slot();
    if (is_perturbed_)
      for_each_writable([&](std::size_t r, const region& original) {
        gpu_.copy(data_.start_of(r), perturbed(r), original.bytes);
      });
    if (varied_) varied_->vary();
    enqueue();
    gpu_.wait();
  }

  void record_reference() {
    for_each_writable([&](std::size_t r, const region& original) {
      gpu_.copy(expected(r), data_.start_of(r), original.bytes);
    });
    for (output& each : outputs_) each.rule.typical = typical_magnitude(each);
    record_saved_ranges();
  }

  // Whether the reference has so far written anything but zeros, NaN and what was there before.
  bool has_nontrivial_output() const { return has_nontrivial_output_; }
  bool has_outputs() const { return !outputs_.empty(); }

  // Starts the third pass. `inputs` must outlive this object.
  void use(const varied_inputs& inputs) { varied_ = &inputs; }

  // Starts the second pass. False if there is no output to perturb.
  bool perturb(const std::vector<argument_use>& uses) {
    for_each_writable([&](std::size_t r, const region& original) {
      gpu_.copy(perturbed(r), original.start, original.bytes);
    });
    for (const output& each : outputs_) {
      const argument_use use = uses[each.pointer.argument];
      if (!use.may_write) continue;
      // The dry run gives one use for all of a struct's pointers, and their allocations may hold other data.
      const bool is_unread = !use.may_read && data_.user.regions[each.pointer.region].pointers == 1 &&
                             !each.given.may_hold_pointers;
      comparison_rule rule = each.rule;
      if (rule.typical == 0) rule.typical = rule.format.is_floating() ? 0.5 : 0;
      launch_over_elements(gpu_, gpu_.helpers.perturb, expected(each), perturbed(each), rule, is_unread);
      is_perturbed_ = true;
    }
    return is_perturbed_;
  }

  status compare_with_reference() {
    for (const output& each : outputs_) {
      if (const auto index = first_difference(gpu_, expected(each), actual(each), each.rule))
        return {errc::descriptor, explain(each, *index).c_str()};
    }
    for (const auto& [part, wanted] : saved_range_results_) {
      if (const auto byte = first_different_byte(gpu_, wanted.start(), part->range.begin, part->bytes())) {
        const std::string why = joined(
            "its result differs from that of ", reference_, " near byte ", *byte, " of ", part->name,
            ". That is compared byte for byte: for a tolerance, or to ignore it, pass it as a pf::buffer.");
        return {errc::descriptor, why.c_str()};
      }
    }
    return {};
  }

 private:
  struct output {
    const argument_pointer& pointer;
    const erased_argument& given;
    comparison_rule rule;
    std::size_t offset;  // within its region
  };

  CUdeviceptr expected(std::size_t r) const { return memory_.start() + offsets_[r]; }
  CUdeviceptr perturbed(std::size_t r) const { return expected(r) + bytes_; }

  // The address of an output in the reference's result, in the perturbed start, and in slot 0.
  CUdeviceptr expected(const output& each) const { return expected(each.pointer.region) + each.offset; }
  CUdeviceptr perturbed(const output& each) const { return expected(each) + bytes_; }
  CUdeviceptr actual(const output& each) const { return data_.start_of(each.pointer.region) + each.offset; }

  template <class Visit>
  void for_each_writable(const Visit& visit) const {
    for (std::size_t r = 0; r < offsets_.size(); ++r) {
      if (data_.user.regions[r].is_writable) visit(r, data_.user.regions[r]);
    }
  }

  void record_saved_ranges() {
    saved_range_results_.clear();
    for (const saved_memory::part& each : data_.saved.parts()) {
      if (!data_.saved.first_change(each)) continue;
      device_memory result(each.bytes());
      if (result.start() == 0) fail_for_memory(each.bytes(), gpu_.free_bytes());
      gpu_.copy(result.start(), each.range.begin, each.bytes());
      const std::size_t words = each.bytes() / 4;
      const comparison_rule rule =
          words != 0 ? comparison_rule{words, {number_kind::real, 4}} : comparison_rule{each.bytes(), {}};
      has_nontrivial_output_ =
          has_nontrivial_output_ || sum_exponents(gpu_, result.start(), each.backup.start(), rule)[0] != 0;
      saved_range_results_.emplace_back(&each, std::move(result));
    }
  }

  // Roughly the geometric mean of what the reference wrote, which one outlier hardly moves. It sets a floor
  // for the tolerance, because a sum that cancels to near 0 still has the rounding error of a typical one.
  double typical_magnitude(const output& each) {
    const CUdeviceptr before = is_perturbed_ ? perturbed(each) : each.pointer.range.begin;
    auto sums = sum_exponents(gpu_, expected(each), before, each.rule);
    has_nontrivial_output_ = has_nontrivial_output_ || sums[0] != 0;
    if (!each.rule.format.is_floating()) return 0;
    if (sums[0] == 0) sums = sum_exponents(gpu_, expected(each), expected(each), each.rule);
    return sums[0] != 0 ? std::exp2(static_cast<double>(sums[1]) / static_cast<double>(sums[0]) - 1023) : 0;
  }

  std::string explain(const output& each, std::size_t index) const {
    const number_format format = each.rule.format;
    const auto byte = static_cast<long long>(index) * format.bytes;
    const auto value_in = [&](CUdeviceptr array) {
      return format_number(gpu_.download<std::uint64_t>(array + byte, format.bytes), format);
    };
    const element_type& element = each.given.element;
    std::string why =
        varied_ ? "its result is wrong once the constant inputs are varied: "
        : is_perturbed_
            ? "it skips a write, or depends on what its output held. With other values there at first, "
            : "its result is wrong: ";
    if (element.name && element.bytes != format.bytes) write(why, "byte ", byte % element.bytes, " of ");
    write(why, element.name ? "element " : "byte ", byte / element.bytes, " of ",
          each.given.may_hold_pointers ? "the allocation behind " : "", "argument ",
          each.pointer.argument + 1, " is ", value_in(actual(each)), ", and ", reference_, " gives ",
          value_in(expected(each)), ".");
    if (format.kind == number_kind::raw)
      why += " The type is compared byte for byte, unless tolerance<T, float>(...) says what it is made of.";
    return why;
  }

  const gpu_session& gpu_;
  buffer_copies& data_;
  std::string reference_;
  std::vector<output> outputs_;
  std::vector<std::size_t> offsets_;  // by region
  std::size_t bytes_ = 0;
  device_memory memory_;
  // The reference's result in each saved range that it changes.
  std::vector<std::pair<const saved_memory::part*, device_memory>> saved_range_results_;
  const varied_inputs* varied_ = nullptr;
  bool is_perturbed_ = false;
  bool has_nontrivial_output_ = false;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
