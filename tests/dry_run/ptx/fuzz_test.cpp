// Real kernels' PTX, damaged at random.
#include <support/images.hpp>

#include <algorithm>
#include <random>

#include "dry_run/ptx/loaded_ptx.hpp"

namespace {

struct sample {
  std::string text;  // of a file with one kernel
  int integers;      // parameters after the two pointers
};

// Each kernel of shapes.cuh that takes only pointers and ints, with all of the file's other functions.
std::vector<sample> samples_in(std::string rest) {
  std::vector<std::string> kernels;
  for (std::size_t at = 0; (at = rest.find(".entry ")) != std::string::npos;) {
    const std::size_t start = rest.rfind('\n', at) + 1;
    const std::size_t end = rest.find("\n}\n", at) + 3;
    const std::size_t list = rest.find('(', at);
    kernels.push_back(".entry subject" + rest.substr(list, end - list));
    rest.erase(start, end - start);
  }
  rest.erase(std::min(rest.find("\t.section"), rest.size()));
  std::vector<sample> all;
  for (const std::string& kernel : kernels) {
    const std::string head = kernel.substr(0, kernel.find(')'));
    const auto parameters = static_cast<int>(std::count(head.begin(), head.end(), ',')) + 1;
    const bool has_wide_scalar =
        head.rfind("64 ") > head.find("_param_1") || head.find(".b8") != std::string::npos;
    if (!has_wide_scalar && parameters <= 5) all.push_back({rest + kernel, parameters - 2});
  }
  return all;
}

class mutator {
 public:
  explicit mutator(unsigned seed) : random_(seed) {}

  std::size_t below(std::size_t count) { return random_() % count; }

  int number() {
    constexpr int edges[] = {0, 1, -1, 31, 32, 33, 64, 1000, 1 << 30, -2147483647 - 1, 2147483647};
    return below(2) == 0 ? edges[below(std::size(edges))] : static_cast<int>(below(5000));
  }

  // Most changes keep the syntax, so that they reach the interpreter.
  void mutate(std::string& text) {
    const std::size_t body = text.find('{', text.find("subject"));
    const std::size_t first = body == std::string::npos || below(8) == 0 ? 0 : body;
    const auto place = [&] { return first + below(text.size() - first); };
    const auto run_of = [&](std::size_t at, const char* ends) {
      const std::size_t start = text.find_last_of(ends, at) + 1;
      return std::pair(start, std::min(text.find_first_of(ends, start), text.size()) - start);
    };
    const auto replace_run = [&](const char* ends, const std::string& with) {
      const auto [start, length] = run_of(place(), ends);
      text.replace(start, length, with);
    };
    const auto any_run = [&](const char* ends) {
      const auto [start, length] = run_of(place(), ends);
      return text.substr(start, length);
    };
    const char* const operands[] = {"0",
                                    "-1",
                                    "64",
                                    "0xFFFFFFFFFFFFFFFF",
                                    "9223372036854775807",
                                    "-9223372036854775808",
                                    "4294967296",
                                    "0f7F800000",
                                    "%laneid",
                                    "%ctaid.z",
                                    "{}",
                                    "[]"};
    const char* const words[] = {"s64",  "u64", "u16", "s8",     "b128",  "f32",   "f64", "pred", "hi",
                                 "wide", "v4",  "v8",  "shared", "local", "param", "sat", "cc"};
    const char* const names[] = {"div",    "rem",        "shl",      "shr", "xor", "or",   "min",
                                 "mul.hi", "mul.lo",     "mul.wide", "bfe", "bfi", "brev", "popc",
                                 "prmt",   "shf.l.wrap", "mov",      "st",  "ld",  "selp", "trap"};
    const std::size_t kind = below(16);
    if (kind < 3) return replace_run("\n", any_run("\n"));
    if (kind < 4) return replace_run("\n", "");
    if (kind < 7) return replace_run(" \t\n,;", any_run(" \t\n,;"));
    if (kind < 10) {
      const std::size_t end = text.find(";\n", place());
      const std::size_t start = text.rfind(' ', end) + 1;
      if (end != std::string::npos) text.replace(start, end - start, operands[below(std::size(operands))]);
    } else if (kind < 12) {
      replace_run(". \t\n", words[below(std::size(words))]);
    } else if (kind < 15) {
      const std::size_t start = text.find("\n\t", place());
      if (start != std::string::npos)
        text.replace(start + 2, text.find_first_of(". ", start + 2) - start - 2,
                     names[below(std::size(names))]);
    } else {
      text[place()] = static_cast<char>(1 + below(127));
    }
  }

 private:
  std::mt19937 random_;
};

template <class... Integers>
pf::dry_report run(const std::string& text, mutator& any) {
  const auto kernel = load_subject<void(float*, float*, Integers...)>(text, {8, 8, sizeof(Integers)...});
  const auto options = pf::options(pf::grid(1 + any.below(3000), 1 + any.below(3)),
                                   pf::block(1 + any.below(256), 1 + any.below(4)),
                                   pf::shared<char>(any.below(9000)), pf::profile(90));
  return pf::dry_run(kernel, options, pf::pretend<float>(any.below(1 << 30)),
                     pf::pretend<float>(any.below(1 << 30)), Integers{any.number()}...);
}

TEST_CASE("damaged PTX ends in a verdict or a remark") {
  std::vector<sample> samples = samples_in(read_image("shapes.ptx"));
  for (sample& each : samples_in(read_image("shapes.debug.ptx"))) samples.push_back(std::move(each));
  REQUIRE(samples.size() > 30);
  const std::vector<unsigned> seeds = fuzz_seeds(600);
  unsigned analysed = 0;
  for (const unsigned seed : seeds) {
    INFO("FUZZ_SEED=", seed);
    mutator any(seed);
    auto [text, integers] = samples[any.below(samples.size())];
    for (std::size_t changes = 1 + any.below(1 + any.below(10)); changes > 0; --changes) any.mutate(text);
    try {
      const pf::dry_report report = integers == 1   ? run<int>(text, any)
                                    : integers == 2 ? run<int, int>(text, any)
                                                    : run<int, int, int>(text, any);
      analysed += report.reach(1).end != 0 || report.reach(2).end != 0 ? 1 : 0;
    } catch (const pf::error& unloaded) {
      CHECK(!std::string(unloaded.what()).empty());
    }
  }
  MESSAGE(analysed, " of ", seeds.size(), " were analysed to an access");
  CHECK(analysed > seeds.size() / 4);
}

}  // namespace
