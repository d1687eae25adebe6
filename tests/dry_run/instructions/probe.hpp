// A kernel that uses its result as an offset, so that the dry run's reach shows what it takes that result to
// be.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>
#include <random>

#include "dry_run/fits.hpp"
#include "dry_run/instructions/forms.hpp"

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

inline std::string filled_in(std::string lines, const std::string& name, int number = 0) {
  for (std::size_t at = 0; (at = lines.find('$')) != std::string::npos;) lines.replace(at, 1, name);
  for (std::size_t at = 0; (at = lines.find('#')) != std::string::npos;)
    lines.replace(at, 1, std::to_string(number));
  return lines;
}

// Sets an operand in each width to %x.
inline std::string set_operand(char name) {
  return filled_in(
      "mov.b64 %$64, %x;\ncvt.u32.u64 %$32, %x;\ncvt.u16.u64 %$16, %x;\nand.b32 %v, %$32, 2;\nsetp.ne.u32 "
      "%$1, %v, 0;\n",
      {name});
}

inline const std::string clear_result = "mov.b64 %x, 0;\n" + set_operand('d');
inline const std::string result_to_x =
    "cvt.u64.u32 %x, %d32;\nadd.u64 %x, %x, %d64;\ncvt.u64.u16 %y, %d16;\nadd.u64 %x, %x, %y;\nselp.u64 %y, "
    "1, 0, %d1;\nadd.u64 %x, %x, %y;\n";

inline std::string probing_kernel(const std::string& instructions) {
  std::string text =
      ".version 7.0\n.target sm_75\n.address_size 64\n"
      ".visible .entry subject(.param .u64 p0, .param .u64 p1, .param .u64 p2, .param .u64 p3,\n"
      ".param .u64 results, .param .align 8 .b8 in[72]) {\n"
      ".local .align 16 .b8 frame[16];\n.reg .b64 %t, %x, %y;\n.reg .b32 %u, %v;\n.reg .pred %q;\n"
      "mov.u32 %u, %tid.x;\ncvt.u64.u32 %t, %u;\n";
  for (const char name : {'a', 'b', 'c', 'd', 'e'})
    text += filled_in(".reg .b64 %$64;\n.reg .b32 %$32;\n.reg .b16 %$16;\n.reg .pred %$1;\n", {name});
  for (int i = 0; i < 4; ++i) {
    text += filled_in("ld.param.u64 %x, [in+$];\nld.param.u64 %y, [in+#];\nmad.lo.u64 %x, %t, %y, %x;\n",
                      std::to_string(8 * i), 32 + 8 * i);
    text += set_operand("abce"[i]);
  }
  text += clear_result + instructions + result_to_x +
          "ld.param.u64 %y, [results];\nmad.lo.u64 %y, %t, 8, %y;\nst.global.u64 [%y], %x;\n"
          "ld.param.u32 %v, [in+68];\nsetp.eq.u32 %q, %v, 0;\n@%q ret;\n";
  for (int i = 0; i < 4; ++i) {
    if (i == 2)
      text +=
          "mad.lo.u32 %u, %u, 5, 3;\nand.b32 %u, %u, 31;\nld.param.u32 %v, [in+64];\nsetp.ne.u32 %q, %u, "
          "%v;\n@%q ret;\n";
    text += filled_in("$;\nld.param.u64 %t, [p#];\nadd.u64 %t, %t, %y;\nst.global.u8 [%t], 0;\n",
                      i % 2 == 0 ? "and.b64 %y, %x, 0xFFFFFFFF" : "shr.u64 %y, %x, 32", i);
  }
  return text + "ret;\n}\n";
}

// Near 0, near a power of two, or of any length.
inline word random_integer(std::mt19937_64& random) {
  const word kind = random() % 4;
  const word size = kind == 0   ? random() % 70
                    : kind == 1 ? (1ULL << random() % 64) + random() % 5 - 2
                                : random() >> random() % 64;
  return random() % 4 == 0 ? -size : size;
}

// Mostly of a size that an index could come from, and else with any bits.
inline word random_real(std::mt19937_64& random, int bits) {
  if (random() % 8 == 0) return random_integer(random) << (random() % 2 == 0 ? bits - 12 : 0);
  const double number =
      std::ldexp(static_cast<double>(random() % 4001) - 1000, static_cast<int>(random() % 40) - 14) /
      (random() % 2 == 0 ? 1 : 3);
  const auto single = static_cast<float>(number);
  word made = 0;
  std::memcpy(&made, bits == 32 ? static_cast<const void*>(&single) : &number, bits / 8);
  return made;
}

inline operands random_operands(std::mt19937_64& random, int real_bits, bool may_vary) {
  operands in{{}, {}, static_cast<unsigned>(random() % 32), 0};
  for (int i = 0; i < 4; ++i) {
    in.starts[i] = real_bits != 0 ? random_real(random, real_bits) : random_integer(random);
    if (i == 1 && random() % 6 == 0) in.starts[1] = in.starts[0];
    if (may_vary && random() % 2 == 0)
      in.steps[i] = random() % 2 == 0 ? random() % 7 - 3 : random_integer(random);
  }
  return in;
}

template <class Kernel, class... Options>
pf::dry_report probed(const Kernel& kernel, operands in, int results, Options... options) {
  const auto probe = pf::pretend<char>(1LL << 32);
  in.uses_probes = 1;
  return pf::dry_run(kernel, pf::options(pf::grid(1), pf::block(32), options...), probe, probe, probe, probe,
                     pf::pretend<word>(results), in);
}

enum class agreement { wrong, sound, exact };

// `truth` has each thread's result, or none for a thread that leaves early.
template <class Kernel, class... Options>
agreement compare(const Kernel& kernel, operands in, const std::vector<std::optional<word>>& truth,
                  Options... options) {
  const pf::dry_report report = probed(kernel, in, 32, options...);
  CHECK_MESSAGE(report.status().ok(), all_said(report));
  std::string given = "picked " + std::to_string(in.picked);
  for (int i = 0; i < 4; ++i)
    given += ", " + std::to_string(in.starts[i]) + " by " + std::to_string(in.steps[i]);
  agreement found = agreement::exact;
  long long one_short[4];
  for (int i = 0; i < 4; ++i) {
    pf::byte_range real{1LL << 32, 0};
    for (unsigned t = 0; t < 32; ++t) {
      const std::optional<word> result = truth[t];
      if (!result || (i >= 2 && (5 * t + 3) % 32 != in.picked)) continue;
      const auto half = static_cast<long long>(*result >> i % 2 * 32 & 0xFFFFFFFF);
      real = {std::min(real.begin, half), std::max(real.end, half + 1)};
    }
    one_short[i] = real.end - 1;
    const pf::byte_range seen = report.reach(i + 1);
    const bool is_sound =
        (seen.begin == 0 && seen.end == 0) || (seen.begin >= real.begin && seen.end <= real.end);
    CHECK_MESSAGE(is_sound, "probe ", i, " reaches ", seen.begin, " to ", seen.end, ", not ", real.begin,
                  " to ", real.end, ": ", given);
    if (!is_sound) return agreement::wrong;
    if (seen.end != real.end || (real.end != 0 && seen.begin != real.begin)) found = agreement::sound;
  }
  in.uses_probes = 1;
  const auto cut = [&](int i) { return pf::pretend<char>(std::max(one_short[i], 0LL)); };
  const pf::dry_report overrun = pf::dry_run(kernel, pf::options(pf::grid(1), pf::block(32), options...),
                                             cut(0), cut(1), cut(2), cut(3), pf::pretend<word>(32), in);
  // The probes are the kernel's last four accesses.
  REQUIRE(overrun.accesses().size() >= 4);
  for (int i = 0; i < 4; ++i) {
    if (one_short[i] < 0 || overrun.accesses().end()[i - 4].result != pf::verdict::proved) continue;
    FAIL_CHECK("probe ", i, " is proved to stay below ", one_short[i], ": ", given);
    return agreement::wrong;
  }
  return found;
}
