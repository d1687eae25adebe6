// PTX that the dry run does not know, or that is past its limits, gives a remark or a false report.
#include "dry_run/ptx/loaded_ptx.hpp"

namespace {

const std::string overrun = "st.global.u8 [%p+100], 0;\n";

pf::dry_report run(const std::string& body, const std::string& ahead = "") {
  return pf::dry_run(kernel_with(body, ahead),
                     pf::options(pf::grid(1), pf::block(32), pf::shared<char>(0), pf::profile(90)),
                     pf::pretend<char>(100), 5);
}

TEST_CASE("an unknown instruction makes its results unknown, and leaves the rest checked") {
  const std::string store = "add.u64 %r1, %p, %r0;\nst.global.u8 [%r1], 0;\n";
  CHECK(!run("mov.u64 %r0, 100;\n" + store));
  expect_remark(run("mov.u64 %r0, 100;\nnovel.u64 %r0, %t;\n" + store), "not modelled");
  expect_remark(run("mov.u64 %r0, 100;\nadd.novel.u64 %r0, %r0, 1;\n" + store), "not modelled");
  expect_remark(run("novel.global.u8 [%p+100], 0;\n"), "novel.global.u8, whose addresses are not modelled");
  CHECK(!run("novel.u64 %r0, %t;\n" + overrun));
}

TEST_CASE("a call that cannot be looked into may not return") {
  expect_remark(run("call.uni elsewhere, ();\n" + overrun, ".extern .func elsewhere();\n"), "of elsewhere");
  expect_remark(run("call.uni again, ();\n" + overrun, ".func again() {\ncall.uni again, ();\nret;\n}\n"),
                "recursive");
  CHECK(!run("call.uni here, ();\n" + overrun, ".func here() {\nret;\n}\n"));
}

TEST_CASE("each limit of size or nesting") {
  expect_not_analysed(run(overrun, repeated("//" + std::string(1021, '.') + "\n", 32 * 1024)), "over 32 MiB");
  expect_not_analysed(run(repeated("neg.s64 %n, %n;\n", 300001) + overrun), "over 300000 statements");
  expect_not_analysed(run(repeated("{\n", 100) + overrun + repeated("}\n", 100)), "nested too deeply");
  const auto loops = [](int depth) {
    std::string body = overrun;
    for (int i = 0; i < depth; ++i)
      body.insert(0, "L" + std::to_string(i) + ":\n").append("@%q bra L" + std::to_string(i) + ";\n");
    return "setp.eq.u64 %q, %n, 0;\n" + body;
  };
  expect_not_analysed(run(loops(18)), "nested over 16 deep");
  CHECK(!run(loops(3)));
}

TEST_CASE("running out of budget is a remark, and what came before it is checked") {
  const std::string tangle =
      "mov.u64 %r0, %t;\n" +
      repeated("mad.lo.u64 %r0, %r0, %r0, %t;\nshr.u64 %r1, %r0, 7;\nxor.b64 %r0, %r0, %r1;\n", 15000) +
      "and.b64 %r0, %r0, 1023;\nadd.u64 %r1, %p, %r0;\nst.global.u8 [%r1], 0;\n";
  expect_remark(run(tangle), "budget");
  CHECK(!run(overrun + tangle));
  const pf::dry_report around = run("st.global.u8 [%p], 0;\nNEXT:\n" + tangle + "st.global.u8 [%p], 0;\n");
  CHECK(around.accesses().front().result == pf::verdict::proved);
  CHECK(around.accesses().back().reason == pf::unknown_reason::budget);
}

}  // namespace
