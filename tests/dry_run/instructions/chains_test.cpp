// Chains of instructions and guards: the formula for all threads must agree with what each thread's own
// constants give, which gpu_test.cpp holds against the GPU.
#include "dry_run/instructions/probe.hpp"
#include "dry_run/ptx/loaded_ptx.hpp"

TEST_CASE("a formula for all threads gives each thread's own result") {
  std::vector<instruction_form> forms = instruction_forms();
  const auto differs_by_lane = [](const instruction_form& form) {
    return form.text.find("shfl") != std::string::npos || form.text.find("%lane") != std::string::npos;
  };
  forms.erase(std::remove_if(forms.begin(), forms.end(), differs_by_lane), forms.end());
  const std::vector<unsigned> seeds = fuzz_seeds(300);
  std::size_t exact = 0;
  for (const unsigned seed : seeds) {
    std::mt19937_64 random(seed);
    std::string chain;
    std::string shown;
    for (word left = 1 + random() % 6; left > 0; --left) {
      const bool guards = random() % 4 == 0;
      const char fed = "aabc"[random() % 4];
      // The first forms are the plainest arithmetic, which has the most algebra.
      const std::string& form = forms[random() % (random() % 2 == 0 ? 250 : forms.size())].text;
      chain.append(form).append(result_to_x).append(set_operand(fed));
      if (guards) chain += filled_in("setp.lt.s32 %q, %$32, %e32;\n@%q ret;\n", {fed});
      if (left > 1) chain += clear_result;
      shown.append(form).append("  into ").append(1, fed).append(guards ? ", guarded\n" : "\n");
    }
    INFO("FUZZ_SEED=", seed, "\n", shown);
    const auto kernel = load_subject<probing>(probing_kernel(chain), {8, 8, 8, 8, 8, 72});
    const auto run = [&](const operands& in, int results) {
      return probed(kernel, in, results, pf::shared<char>(0), pf::profile(90));
    };
    const operands in = random_operands(random, 0, true);
    std::vector<std::optional<word>> truth;
    for (word t = 0; t < 32 && truth.size() == t; ++t) {
      operands own{};
      for (int i = 0; i < 4; ++i) own.starts[i] = in.starts[i] + t * in.steps[i];
      // With no room for results, only a thread that surely leaves early passes with no remark.
      const pf::dry_report report = run(own, 0);
      const auto is_known = [&](int probe) {
        return report.reach(probe).end == report.reach(probe).begin + 1;
      };
      if (is_known(1) && is_known(2))
        truth.emplace_back(report.reach(1).begin + (static_cast<word>(report.reach(2).begin) << 32));
      if (report && report.complete()) truth.emplace_back();
    }
    if (truth.size() == 32)
      exact += compare(kernel, in, truth, pf::shared<char>(0), pf::profile(90)) == agreement::exact ? 1 : 0;
  }
  MESSAGE(exact, " of ", seeds.size(), " known exactly");
  CHECK(exact > seeds.size() / 2);
}
