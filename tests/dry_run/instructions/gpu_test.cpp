// Each arithmetic instruction that the dry run models, against the GPU on random operands.
#include <preflight/library.hpp>
#include <support/gpu.hpp>

#include "dry_run/instructions/probe.hpp"

TEST_CASE("what the dry run is sure of, the GPU computes") {
  constexpr int trials = 200;
  const device_array<word> results(32);
  const std::vector<instruction_form> forms = instruction_forms();
  std::mt19937_64 random(1);
  int all_exact = 0;
  for (const instruction_form& form : forms) {
    INFO(form.text);
    const std::string text = probing_kernel(form.text);
    const auto kernel = pf::library::from_image(text.data(), text.size()).get<probing>("subject");
    int exact = 0;
    agreement found = agreement::exact;
    for (int trial = 0; trial < trials && found != agreement::wrong; ++trial) {
      const operands in = random_operands(random, form.real_bits, trial % 3 != 0);
      kernel.configure(pf::grid(1), pf::block(32))(nullptr, nullptr, nullptr, nullptr, results.get(), in);
      const std::vector<word> truth = results.read();
      found = compare(kernel, in, {truth.begin(), truth.end()});
      exact += found == agreement::exact ? 1 : 0;
    }
    if (form.is_exact) CHECK(exact >= 10);
    all_exact += exact;
  }
  MESSAGE(forms.size(), " forms, ", trials, " trials of each, ", all_exact, " known exactly");
}
