// Each operand that touches memory is checked, or remarked on.
#include "dry_run/ptx/loaded_ptx.hpp"

namespace {

// %x is the address of 256 B of extern shared memory, %y lies `n` bytes into it, and %m is `n`.
pf::dry_report run_in_cluster(const std::string& body, long long n, unsigned blocks = 1,
                              long long offset = 0) {
  const std::string start =
      ".reg .b32 %y, %m, %f<8>;\nmov.u32 %x, room;\ncvt.u32.u64 %m, %n;\nadd.u32 %y, %x, %m;\n";
  return pf::dry_run(kernel_with(start + body + "\n", ".extern .shared .align 16 .b8 room[];\n"),
                     pf::options(pf::grid(4), pf::cluster(blocks), pf::block(32), pf::shared<char>(256)),
                     pf::pretend<char>(4096).data() + offset, n);
}

const std::string bulk_copy = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes";

TEST_CASE("an mbarrier lies within shared memory, and is aligned") {
  for (const std::string& instruction : std::vector<std::string>{
           bulk_copy + " [%x], [%p], 16, [%y];", "cp.async.mbarrier.arrive.shared::cta.b64 [%y];",
           "st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%x], 1, [%y];",
           "red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32 [%x], 1, [%y];",
           "mbarrier.init.shared::cta.b64 [%y], 1;"}) {
    INFO(instruction);
    expect_clean(run_in_cluster(instruction, 248));
    expect_refusal(run_in_cluster(instruction, 256).status(), pf::errc::shared_memory, {"at least 264 char"});
    expect_refusal(run_in_cluster(instruction, 100).status(), pf::errc::shared_memory, {"8 B alignment"});
  }
}

TEST_CASE("a bulk copy's size is a multiple of 16") {
  const std::string copy = bulk_copy + " [%x], [%p], %m, [%x+128];";
  expect_clean(run_in_cluster(copy, 32));
  expect_refusal(run_in_cluster(copy, 20).status(), pf::errc::argument, {"no multiple of 16 B"});
}

TEST_CASE("a rank and a multicast mask name blocks of the cluster") {
  const std::string read = "mapa.shared::cluster.u32 %y, %x, %m;\nld.shared::cluster.u32 %f0, [%y];";
  expect_clean(run_in_cluster(read, 3, 4));
  expect_refusal(run_in_cluster(read, 2, 2).status(), pf::errc::cluster, {"rank 2", "2 blocks"});
  expect_refusal(run_in_cluster(read, -1, 2).status(), pf::errc::cluster, {"negative or huge"});
  expect_clean(run_in_cluster("mapa.shared::cluster.u32 %y, %x, %m;", 2, 2));
  expect_remark(run_in_cluster("ld.global.u32 %m, [%p];\n" + read, 0, 2), "depends on data");

  const std::string multicast = ".reg .b16 %mask;\ncvt.u16.u32 %mask, %m;\n" + bulk_copy +
                                ".multicast::cluster [%x], [%p], 16, [%x+128], %mask;";
  expect_clean(run_in_cluster(multicast, 3, 2));
  CHECK(!run_in_cluster(multicast, 7, 2));
}

TEST_CASE("two blocks' shared memory has different addresses") {
  expect_clean(
      run_in_cluster("mapa.shared::cluster.u32 %f0, %x, 0;\nmapa.shared::cluster.u32 %f1, %x, 1;\n"
                     "setp.eq.u32 %q, %f0, %f1;\n@%q trap;",
                     0, 2));
}

TEST_CASE("wmma's pointer and stride are aligned") {
  const std::string load =
      "wmma.load.a.sync.aligned.row.m16n16k16.global.f16 {%f0, %f1, %f2, %f3, %f4, %f5, %f6, %f7}, [%p], %m;";
  expect_clean(run_in_cluster(load, 24));
  expect_refusal(run_in_cluster(load, 17).status(), pf::errc::argument, {"wmma a stride"});
  expect_refusal(run_in_cluster(load, 16, 1, 2).status(), pf::errc::pointer, {"32 B alignment"});
}

TEST_CASE("an address that is not modelled gets a remark") {
  for (const std::string instruction :
       {"sust.b.2d.b32.trap [%n, {%m, %m}], {%m};", "suld.b.1d.b32.trap {%f0}, [%n, {%m}];",
        "tex.1d.v4.u32.s32 {%f0, %f1, %f2, %f3}, [%n, {%m}];"})
    expect_remark(run_in_cluster(instruction, 1), instruction.substr(0, instruction.find(' ')));
}

TEST_CASE("an array in an argument has the argument's size") {
  const std::string read = "mov.u64 %r0, p;\nadd.u64 %r0, %r0, %n;\nld.param.u32 %f0, [%r0];";
  expect_clean(run_in_cluster(read, 4));
  expect_refusal(run_in_cluster(read, 8).status(), pf::errc::argument, {"argument 1", "8 B"});
}

}  // namespace
