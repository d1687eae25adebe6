// Each arithmetic instruction that the dry run models, against the GPU on random operands. A kernel uses its
// result as an offset, so that the dry run's reach shows what it takes that result to be.
#include <preflight/library.hpp>
#include <support/gpu.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "dry_run/fits.hpp"
#include "dry_run/gpu/instruction_forms.hpp"

namespace {

using word = unsigned long long;

// Thread t has start + t * step.
struct operands {
  word starts[4];
  word steps[4];
  unsigned picked;  // is 5 * t + 3 modulo 32 for one thread, which the search has to find
  unsigned uses_probes;
};

// The probes are for the result's low and high halves in all threads, and then in the one that is picked.
using probing = void(char*, char*, char*, char*, word*, operands);

std::string kernel_for(const instruction_form& form) {
  std::string text =
      ".version 7.0\n.target sm_75\n.address_size 64\n"
      ".visible .entry probe(.param .u64 p0, .param .u64 p1, .param .u64 p2, .param .u64 p3, .param .u64 "
      "results, .param .align 8 .b8 in[72]) {\n"
      ".local .align 16 .b8 frame[16];\n.reg .b64 %t, %x, %y;\n.reg .b32 %u, %v;\n.reg .pred %q;\n"
      "mov.u32 %u, %tid.x;\ncvt.u64.u32 %t, %u;\n";
  const auto add = [&](std::string lines, const std::string& name, int number) {
    for (std::size_t at = 0; (at = lines.find('$')) != std::string::npos;) lines.replace(at, 1, name);
    for (std::size_t at = 0; (at = lines.find('#')) != std::string::npos;)
      lines.replace(at, 1, std::to_string(number));
    text += lines;
  };
  for (int i = 0; i < 5; ++i) {
    const std::string name(1, "abced"[i]);
    add(".reg .b64 %$64;\n.reg .b32 %$32;\n.reg .b16 %$16;\n.reg .pred %$1;\nmov.b64 %$64, 0;\n", name, 0);
    if (i < 4) add("ld.param.u64 %x, [in+#];\n", name, 8 * i);
    if (i < 4) add("ld.param.u64 %y, [in+#];\nmad.lo.u64 %$64, %t, %y, %x;\n", name, 32 + 8 * i);
    add("cvt.u32.u64 %$32, %$64;\ncvt.u16.u64 %$16, %$64;\nand.b32 %v, %$32, 2;\nsetp.ne.u32 %$1, %v, 0;\n",
        name, 0);
  }
  text += form.text +
          "cvt.u64.u32 %x, %d32;\nadd.u64 %d64, %d64, %x;\ncvt.u64.u16 %x, %d16;\nadd.u64 %d64, %d64, "
          "%x;\nselp.u64 %x, 1, 0, %d1;\nadd.u64 %d64, %d64, %x;\n"
          "ld.param.u64 %x, [results];\nmad.lo.u64 %x, %t, 8, %x;\nst.global.u64 [%x], %d64;\n"
          "ld.param.u32 %v, [in+68];\nsetp.eq.u32 %q, %v, 0;\n@%q ret;\n";
  for (int i = 0; i < 4; ++i) {
    if (i == 2)
      text +=
          "mad.lo.u32 %u, %u, 5, 3;\nand.b32 %u, %u, 31;\nld.param.u32 %v, [in+64];\nsetp.ne.u32 %q, %u, "
          "%v;\n@%q ret;\n";
    add("$;\nld.param.u64 %x, [p#];\nadd.u64 %x, %x, %y;\nst.global.u8 [%x], 0;\n",
        i % 2 == 0 ? "and.b64 %y, %d64, 0xFFFFFFFF" : "shr.u64 %y, %d64, 32", i);
  }
  return text + "ret;\n}\n";
}

// Near 0, near a power of two, or of any length.
word random_integer(std::mt19937_64& random) {
  const word kind = random() % 4;
  const word size = kind == 0   ? random() % 70
                    : kind == 1 ? (1ULL << random() % 64) + random() % 5 - 2
                                : random() >> random() % 64;
  return random() % 4 == 0 ? -size : size;
}

// Mostly of a size that an index could come from, and else with any bits.
word random_real(std::mt19937_64& random, int bits) {
  if (random() % 8 == 0) return random_integer(random) << (random() % 2 == 0 ? bits - 12 : 0);
  const double number =
      std::ldexp(static_cast<double>(random() % 4001) - 1000, static_cast<int>(random() % 40) - 14) /
      (random() % 2 == 0 ? 1 : 3);
  const auto single = static_cast<float>(number);
  word made = 0;
  std::memcpy(&made, bits == 32 ? static_cast<const void*>(&single) : &number, bits / 8);
  return made;
}

TEST_CASE("what the dry run is sure of, the GPU computes") {
  constexpr int trials = 60;
  const device_array<word> results(32);
  const std::vector<instruction_form> forms = instruction_forms();
  std::mt19937_64 random(1);
  int all_exact = 0;
  for (const instruction_form& form : forms) {
    INFO(form.text);
    const std::string text = kernel_for(form);
    pf::kernel_ref<probing> kernel;
    const pf::status loaded =
        thrown_by([&] { kernel = pf::library::from_image(text.data(), text.size()).get<probing>("probe"); });
    CHECK_MESSAGE(loaded.ok(), std::string(loaded.message()));
    int exact = 0;
    int wrong = 0;
    for (int trial = 0; trial < trials && wrong == 0 && loaded.ok(); ++trial) {
      operands in{{}, {}, static_cast<unsigned>(random() % 32), 0};
      for (int i = 0; i < 4; ++i) {
        in.starts[i] = form.real_bits != 0 ? random_real(random, form.real_bits) : random_integer(random);
        if (i == 1 && random() % 6 == 0) in.starts[1] = in.starts[0];
        if (trial % 3 != 0 && random() % 2 == 0)
          in.steps[i] = random() % 2 == 0 ? random() % 7 - 3 : random_integer(random);
      }
      const auto options = pf::options(pf::grid(1), pf::block(32));
      kernel.configure(options)(nullptr, nullptr, nullptr, nullptr, results.get(), in);
      const std::vector<word> truth = results.read();
      in.uses_probes = 1;
      const auto probe = pf::pretend<char>(1LL << 32);
      const pf::dry_report report =
          pf::dry_run(kernel, options, probe, probe, probe, probe, results.get(), in);
      CHECK_MESSAGE(report.status().ok(), all_said(report));
      bool is_exact = true;
      for (int i = 0; i < 4; ++i) {
        std::vector<long long> halves;
        for (unsigned t = 0; t < 32; ++t) {
          if (i < 2 || (5 * t + 3) % 32 == in.picked)
            halves.push_back(static_cast<long long>(truth[t] >> i % 2 * 32 & 0xFFFFFFFF));
        }
        const auto [low, high] = std::minmax_element(halves.begin(), halves.end());
        const pf::byte_range seen = report.reach(i + 1);
        is_exact = is_exact && seen.begin == *low && seen.end == *high + 1;
        const bool is_sound =
            (seen.begin == 0 && seen.end == 0) || (seen.begin >= *low && seen.end <= *high + 1);
        wrong += is_sound ? 0 : 1;
        CHECK_MESSAGE(is_sound, "probe ", i, " reaches ", seen.begin, " to ", seen.end, ", not ", *low,
                      " to ", *high + 1, ", from ", in.starts[0], " ", in.starts[1], " ", in.starts[2], " ",
                      in.starts[3], " by ", in.steps[0], " ", in.steps[1], " ", in.steps[2], " ", in.steps[3],
                      ", picked ", in.picked);
      }
      exact += is_exact ? 1 : 0;
    }
    if (form.is_exact && wrong == 0) CHECK(exact >= 3);
    all_exact += exact;
  }
  MESSAGE(forms.size(), " forms, ", trials, " trials of each, ", all_exact, " known exactly");
}

}  // namespace
