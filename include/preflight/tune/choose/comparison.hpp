// Holds each candidate's results against those of the reference.
#pragma once

#include <preflight/tune/choose/state.hpp>
#include <preflight/tune/choose/varied_inputs.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

// What a different order of summing thousands of terms leaves, with some room.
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

// A rule for the element's own type goes before one for the numbers that it is made of.
inline comparison_rule rule_for(const given_argument& given, address_range reach,
                                const std::vector<tolerance_rule>& rules) {
  const auto name_of = [](spelling element) { return std::string_view(element ? element() : ""); };
  auto found = std::find_if(rules.begin(), rules.end(), [&](const tolerance_rule& each) {
    return name_of(each.element) == name_of(given.element.name) &&
           (reach.begin | reach.end) % each.format.bytes == 0;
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
  return {(reach.end - reach.begin) / rule.format.bytes, rule.format, rule.absolute, rule.relative};
}

// `bits` are those of one number, with zeros above them.
inline std::string number_words(std::uint64_t bits, number_format format) {
  const auto single = [](std::uint64_t word) {
    return with_same_bytes<float>(static_cast<std::uint32_t>(word));
  };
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
                                    : out.add("%.17g", with_same_bytes<double>(bits));
      break;
  }
  return out.c_str();
}

// Each candidate is compared up to three times. The first time starts from the user's data. The second starts
// from outputs that are sure not to hold the answer, and so shows a write that is left out. The third has
// varied inputs in place of any that are too plain.
class PREFLIGHT_LOCAL comparison {
 public:
  comparison(timer& clock, const given_arguments& arguments, const tuner_settings& settings)
      : on_(clock.on), data_(clock.data), reference_(in_quotes(settings.candidates[0]->name)) {
    for (const region& each : data_.user.regions) {
      offsets_.push_back(bytes_ + each.start % copies::alignment);
      if (each.is_writable) bytes_ += copies::room_for(each);
    }
    for (const held_pointer& each : data_.user.pointers) {
      const given_argument& given = arguments[each.argument];
      const auto position = static_cast<int>(each.argument + 1);
      if (!given.is_writable || each.is_in_buffer ||
          std::count(settings.ignored.begin(), settings.ignored.end(), position) != 0)
        continue;
      outputs_.push_back({each, given, rule_for(given, each.reach, settings.tolerances)});
    }
    const std::size_t free = on_.free_bytes();
    memory_ = device_memory(2 * bytes_);
    if (memory_.start() == 0) fail_for_memory(3 * bytes_, free);
  }

  void expect_as(job& reference) {
    run(reference);
    for_each_writable([&](std::size_t r, const region& original) {
      on_.copy(expected(r), data_.start_of(r), original.bytes);
    });
    for (output& each : outputs_) each.rule.typical = typical_size(each);
    expect_outside();
  }

  // Whether the reference has so far written anything but zeros, NaN and what was there before.
  bool has_shown_result() const { return has_shown_result_; }
  bool has_outputs() const { return !outputs_.empty(); }

  // Starts the third comparison. `inputs` must outlive this.
  void use(const varied_inputs& inputs) { varied_ = &inputs; }

  // Starts the second comparison. False if there is nothing that it could show.
  bool disturb(const std::vector<argument_use>& uses) {
    for_each_writable([&](std::size_t r, const region& original) {
      on_.copy(disturbed(r), original.start, original.bytes);
    });
    for (const output& each : outputs_) {
      const argument_use use = uses[each.pointer.argument];
      if (!use.may_write) continue;
      // A struct's pointers share one use, and its memory may hold far more than it points to.
      const bool is_unread = !use.may_read && data_.user.regions[each.pointer.region].pointers == 1 &&
                             !each.given.may_hold_pointers;
      comparison_rule rule = each.rule;
      if (rule.typical == 0) rule.typical = rule.format.is_floating() ? 0.5 : 0;
      const std::size_t r = each.pointer.region;
      launch_over_elements(on_, on_.own.disturb, within(expected(r), each), within(disturbed(r), each), rule,
                           is_unread);
      is_disturbed_ = true;
    }
    return is_disturbed_;
  }

  status judge(job& other) {
    run(other);
    for (const output& each : outputs_) {
      const CUdeviceptr wanted = within(expected(each.pointer.region), each);
      const CUdeviceptr got = within(data_.start_of(each.pointer.region), each);
      if (const auto index = first_difference(on_, wanted, got, each.rule))
        return {errc::descriptor, explain(each, *index, wanted, got).c_str()};
    }
    for (const auto& [part, wanted] : outside_results_) {
      if (const auto byte = first_different_byte(on_, wanted.start(), part->range.begin, part->bytes())) {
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
    const held_pointer& pointer;
    const given_argument& given;
    comparison_rule rule;
  };

  CUdeviceptr expected(std::size_t r) const { return memory_.start() + offsets_[r]; }
  CUdeviceptr disturbed(std::size_t r) const { return expected(r) + bytes_; }

  CUdeviceptr within(CUdeviceptr region_copy, const output& each) const {
    return region_copy + (each.pointer.reach.begin - data_.user.regions[each.pointer.region].start);
  }

  template <class Visit>
  void for_each_writable(const Visit& visit) const {
    for (std::size_t r = 0; r < offsets_.size(); ++r) {
      if (data_.user.regions[r].is_writable) visit(r, data_.user.regions[r]);
    }
  }

  void expect_outside() {
    outside_results_.clear();
    for (const outside_memory::part& each : data_.outside.parts()) {
      if (!data_.outside.first_change(each)) continue;
      device_memory result(each.bytes());
      if (result.start() == 0) fail_for_memory(each.bytes(), on_.free_bytes());
      on_.copy(result.start(), each.range.begin, each.bytes());
      const std::size_t words = each.bytes() / 4;
      const comparison_rule rule =
          words != 0 ? comparison_rule{words, {number_kind::real, 4}} : comparison_rule{each.bytes(), {}};
      has_shown_result_ = has_shown_result_ || weigh(on_, result.start(), each.saved.start(), rule)[0] != 0;
      outside_results_.emplace_back(&each, std::move(result));
    }
  }

  void run(job& work) {
    data_.restore_first();
    if (is_disturbed_)
      for_each_writable([&](std::size_t r, const region& original) {
        on_.copy(data_.start_of(r), disturbed(r), original.bytes);
      });
    if (varied_) varied_->vary();
    work.queue(0);
    on_.wait();
  }

  // About the geometric mean of what the reference wrote, which one huge element hardly moves. A sum that
  // cancels to near 0 still has the rounding errors of a typical one.
  double typical_size(const output& each) {
    const std::size_t r = each.pointer.region;
    const CUdeviceptr wanted = within(expected(r), each);
    auto sums =
        weigh(on_, wanted, is_disturbed_ ? within(disturbed(r), each) : CUdeviceptr{each.pointer.reach.begin},
              each.rule);
    has_shown_result_ = has_shown_result_ || sums[0] != 0;
    if (!each.rule.format.is_floating()) return 0;
    if (sums[0] == 0) sums = weigh(on_, wanted, wanted, each.rule);
    return sums[0] != 0 ? std::exp2(static_cast<double>(sums[1]) / static_cast<double>(sums[0]) - 1023) : 0;
  }

  std::string explain(const output& each, std::size_t index, CUdeviceptr wanted, CUdeviceptr got) const {
    const number_format format = each.rule.format;
    const auto byte = static_cast<long long>(index) * format.bytes;
    const auto value_in = [&](CUdeviceptr array) {
      return number_words(on_.download<std::uint64_t>(array + byte, format.bytes), format);
    };
    const element_type& element = each.given.element;
    std::string why =
        varied_ ? "its result is wrong once the inputs that are the same throughout are varied: "
        : is_disturbed_
            ? "it skips a write, or depends on what its output held. With other values there at first, "
            : "its result is wrong: ";
    if (element.name && element.bytes != format.bytes) write(why, "byte ", byte % element.bytes, " of ");
    write(why, element.name ? "element " : "byte ", byte / element.bytes, " of ",
          each.given.may_hold_pointers ? "the allocation behind " : "", "argument ",
          each.pointer.argument + 1, " is ", value_in(got), ", and ", reference_, " gives ", value_in(wanted),
          ".");
    if (format.kind == number_kind::raw)
      why += " The type is compared byte for byte, unless tolerance<T, float>(...) says what it is made of.";
    return why;
  }

  const gpu& on_;
  copies& data_;
  std::string reference_;
  std::vector<output> outputs_;
  std::vector<std::size_t> offsets_;  // by region
  std::size_t bytes_ = 0;
  device_memory memory_;
  std::vector<std::pair<const outside_memory::part*, device_memory>>
      outside_results_;  // that the reference changes
  const varied_inputs* varied_ = nullptr;
  bool is_disturbed_ = false;
  bool has_shown_result_ = false;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
