"""preflight-run on a GPU. NVCC compiles the programs, and OWN_TESTS lists preflight's own."""

import functools
import os
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import SKIPPED, Case, capability, watch

HERE = Path(__file__).resolve().parent / "gpu"
WORK = tempfile.TemporaryDirectory(prefix="preflight run ")


@functools.cache
def built(source: str, *flags: str) -> Path:
    program = Path(WORK.name, f"{source}{abs(hash(flags))}")
    if not any("arch" in flag for flag in flags):
        flags += (f"-arch=sm_{capability()}",)
    strict = ["-std=c++17", "-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra,-Werror"]
    command = [os.environ["NVCC"], *strict, *flags, str(HERE / f"{source}.cu")]
    subprocess.run([*command, "-lcuda", "-o", program], check=True)
    return program


def site(name: str, source: str = "unported.cu") -> str:
    lines = (HERE / source).read_text().splitlines()
    marked = [line.endswith(f"// site: {name}") for line in lines]
    return f" at {source}:{marked.index(True) + 1}: " if any(marked) else ".*"


class Mistakes(Case):
    def check(self, mistake: str, kernel: str, words: str) -> None:
        with self.subTest(mistake):
            program = built("unported", "-g")
            run = watch(program, mistake)
            self.assert_finds(run, f"^{kernel}{site(mistake.split()[0])}.*{words}")
            self.assertEqual((run.status, run.out), (1, "before\nafter\n"))
            self.assert_clean(watch(program, mistake, "right"))

    def test_before_a_launch(self) -> None:
        self.check("no_shared", "sum", "has 0 B. The launch needs at least 1024 B")
        self.check("freed", "fill", "argument 1 .* is freed or junk")
        self.check("unused", "leaves_alone", "argument 2 .0xdead0000. is freed")
        for way in ("overrun", "captured", "packed", "node", "thread"):
            self.check(way, "fill", "bytes 4096 to 4099 of argument 1.* 1025 float")

    def test_a_race(self) -> None:
        self.check("race", "reverse", "shared array row .*Add __syncthreads")

    def test_a_short_grid(self) -> None:
        for then, words in (
            ("copied", "they are copied"),
            ("read", "a launch reads"),
            ("freed", "they are freed"),
            ("left", "the program ends"),
        ):
            self.check(f"short {then}", "fill_from", f"768 to 999 .* before {words}")

    def test_a_template_has_its_own_call_site(self) -> None:
        self.check("template", "fill_as<float>", "1025 float")

    def test_a_node_with_null_in_its_message(self) -> None:
        self.check("null_in_name", "nullspace", "1025 float")

    def test_a_node_is_checked_in_its_own_context(self) -> None:
        self.check("other_context", "fill", "1025 float")

    def test_right_launches_that_are_hard_to_follow(self) -> None:
        self.assert_clean(watch(built("unported", "-g"), "hard_to_follow"))

    def test_refusals(self) -> None:
        self.check(
            "over_bound", "sum", "512 threads is over the kernel's __launch_bounds__"
        )
        self.check("huge_block", "fill", "block.x of 2048 is over the 1024")
        self.check("empty_grid", "fill", "grid.x is 0")
        self.check("huge_frame", "has_frame<150000>", "600000 B of local memory")
        self.check(
            "opt_in", "sum", "60000 B .* over the 49152 B .*cudaFuncSetAttribute"
        )
        self.check("cooperative", "two_phases", "grid of 100000 blocks is over")
        if capability() == 90:
            self.check("large_frame", "has_frame<120000>", "out of memory.* GB")
            self.check("cluster", "fill", "grid.x of 7 is no multiple of cluster.x")
            self.check("large_cluster", "fill", "NonPortableClusterSizeAllowed")


class Faults(Case):
    def test_the_launch_behind_a_fault_is_named_before_an_abort(self) -> None:
        program = built("unported", "-g")
        unguarded = functools.partial(watch, env={"PREFLIGHT_GUARDS": "0"})
        run = unguarded(program, "fault", options=("--error-exitcode=0",))
        self.assert_finds(
            run, f"This launch was running:\n  follow{site('fault')}.*, 1500\\)"
        )
        self.assertEqual(run.status, -6)
        for kind in ("trap", "assert"):
            self.assert_finds(
                unguarded(program, kind), "This launch was running:\n.*, 1500\\)"
            )
        self.assert_finds(
            unguarded(program, "fault_on_streams"), "running:\n.*, 1500\\)"
        )
        self.assert_finds(
            unguarded(program, "fault_in_graph"), "a graph at .*captured.*follow"
        )
        self.assert_finds(unguarded(program, "unseen_fault"), "running:\n  follow at")
        for twin in ("fault", "fault_on_streams", "fault_in_graph", "unseen_fault"):
            self.assert_clean(unguarded(program, twin, "right"))

    def test_a_hang_is_named(self) -> None:
        program = built("unported", "-g")
        timed = watch(program, "hang", options=("--timeout", "15"))
        interrupted = watch(program, "hang", interrupt_after="launched")
        for run, status in ((timed, 124), (interrupted, -2)):
            self.assertEqual(
                (run.status, len(run.report["running"])), (status, 1), run.err
            )
            self.assertIn(f"own_barrier{site('hang')}grid (100000, 1, 1)", run.err)

    def test_stop_count_and_children(self) -> None:
        program = built("unported", "-g")
        run = watch(program, "no_shared", options=("--stop",))
        self.assertEqual((run.status, run.out), (1, "before\n"))
        self.assertEqual(run.report["launches"]["all"], 0)
        run = watch("sh", "-c", '"$0" overrun && "$0" overrun', program)
        self.assertEqual(self.assert_finds(run, "fill")["count"], 200)
        reach = run.report["kernels"][0]["configurations"][0]["reach"]
        self.assertEqual(reach, [{"begin": 0, "end": 1031 * 4}, None, None])


def machine_code_only(for_this_gpu: bool) -> tuple[str, ...]:
    other = 80 if capability() // 10 != 8 else 90
    gpu = capability() if for_this_gpu else other
    return (f"-gencode=arch=compute_{gpu},code=sm_{gpu}",)


class Builds(Case):
    WAYS = (
        ("-O3", "-rdc=true"),
        ("-G",),
        ("--default-stream=per-thread", "-cudart=shared"),
    )
    STRIPPED = ("-Xlinker=-s,-export-dynamic",)

    @classmethod
    def setUpClass(cls) -> None:
        # This group runs alone, so it compiles its programs side by side.
        ways = (*cls.WAYS, cls.STRIPPED, *map(machine_code_only, (True, False)))
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda flags: built("unported", *flags), ways))

    def test_other_ways_to_build(self) -> None:
        for flags in self.WAYS:
            with self.subTest(flags):
                env = {
                    "LD_LIBRARY_PATH": f"{os.environ['CUDART_DIR']}:{os.environ.get('LD_LIBRARY_PATH', '')}"
                }
                program = built("unported", *flags)
                self.assert_finds(
                    watch(program, "overrun", env=env), "^fill (in|at) .*1025 float"
                )
                self.assert_finds(
                    watch(program, "fault", env=env),
                    "^follow .*tried to write .*0xdead0000",
                )

    def test_without_ptx(self) -> None:
        gpu = capability()
        program = built("unported", *machine_code_only(True))
        run = watch(program, "overrun")
        self.assert_clean(run)
        self.assertRegex(
            run.err,
            f"not checked, 100 launches of fill: it has no PTX.*code=compute_{gpu}",
        )
        self.assert_finds(watch(program, "freed"), "argument 1 .* is freed or junk")

    def test_a_stripped_program_names_only_a_true_caller(self) -> None:
        run = watch(built("unported", *self.STRIPPED), "overrun")
        self.assertRegex(
            run.report["findings"][0]["message"], "^fill in a call from main "
        )

    def test_code_for_another_gpu(self) -> None:
        program = built("unported", *machine_code_only(False))
        self.assert_finds(watch(program, "no_shared", "right"), "There is no code for")

    def test_under_another_tool(self) -> None:
        sanitizer = Path(os.environ["NVCC"]).with_name("compute-sanitizer")
        if not sanitizer.exists():
            self.skipTest("compute-sanitizer is not installed")
        run = watch(sanitizer, built("unported", "-G"), "overrun", "right")
        self.assertEqual(run.status, 125)
        self.assertIn("another profiler holds CUPTI", run.err)


class Guards(Case):
    MISTAKES = (
        (
            "embed",
            "embed",
            "read bytes 38[0-9]+ to .* of argument 1.* 38400 B.*kernels.cuh:12",
        ),
        ("histogram", "histogram", "bytes 1024 to 1027 of the shared array bins"),
        ("cursor", "count_records", "bytes 24 to 27 of argument 1"),
        ("pitch", "clear_row", "misaligned"),
        ("freed", "through_holder", "was freed"),
        ("stack", "count_nodes", "tried to write .*local"),
        ("recursion", "sum_tree", "bytes 56 to 59 of argument 2"),
        ("constant", "use_variables", "factors, which has 32 B"),
        ("captured", "embed", "38400 B"),
        ("updated", "embed", "38400 B"),
        ("packed", "embed", "38400 B"),
    )

    @staticmethod
    def program(lines: str = "-lineinfo") -> Path:
        arch = ("-arch=sm_90a",) if capability() == 90 else ()
        return built("guarded", "-g", *arch, lines, "-Xptxas=-w")

    def check_twin(self, program: Path, mistake: str) -> None:
        run = watch(program, mistake, "right")
        self.assert_clean(run)
        self.assert_all_checked(run)
        self.assertEqual(
            run.out, subprocess.check_output([program, mistake, "right"], text=True)
        )

    def check(self, program: Path, mistake: str, kernel: str, words: str) -> None:
        run = watch(program, mistake)
        place = site(mistake, "guarded.cu")
        found = self.assert_finds(run, f"^by_data::{kernel}{place}.*{words}")
        self.assertEqual(
            (found["kind"], run.out.split()[1:]), ("guard", ["cudaSuccess"]), mistake
        )
        self.check_twin(program, mistake)

    def test_mistakes_in_data(self) -> None:
        with ThreadPoolExecutor(4) as pool:
            programs = list(pool.map(self.program, ("-lineinfo", "-G")))
            runs = {
                (p, each): pool.submit(self.check, p, *each)
                for p in programs
                for each in self.MISTAKES
            }
        for (program, mistake), run in runs.items():
            with self.subTest(mistake[0], is_debug=program == programs[1]):
                run.result()

    def test_each_replay_and_each_access_is_counted(self) -> None:
        found = self.assert_finds(watch(self.program(), "captured"), "embed")
        self.assertEqual((found["count"], found["stopped_accesses"]), (2, 64))

    def test_a_launch_that_nothing_waits_for(self) -> None:
        self.assert_finds(watch(self.program(), "unawaited"), "38400 B")

    def test_a_stream_that_waits_for_the_host_to_go_on(self) -> None:
        run = watch(self.program(), "held_back")
        self.assertEqual(self.assert_finds(run, "38400 B")["kind"], "guard")
        self.assertIn("would wait for work on the GPU", run.err)

    def test_no_load_meets_work_that_another_thread_enqueues(self) -> None:
        for work in ("late_wait", "late_host_function", "late_launch"):
            with self.subTest(work):
                run = watch(self.program(), work, options=("--only", "embed"))
                self.assertEqual(self.assert_finds(run, "38400 B")["kind"], "guard")

    def test_a_copy_hides_no_refusal(self) -> None:
        self.assert_finds(watch(self.program(), "opt_in"), "cudaFuncSetAttribute")

    def test_a_copy_prints(self) -> None:
        self.assert_finds(watch(self.program(), "printf"), "bytes 8 to 11")
        self.check_twin(self.program(), "printf")

    def test_ptx_for_an_older_gpu(self) -> None:
        program = built("guarded", "-g", "-lineinfo", "-arch=compute_75", "-Xptxas=-w")
        for each in self.MISTAKES[:8]:
            with self.subTest(each[0]):
                self.check(program, *each)

    def test_turned_off(self) -> None:
        run = watch(self.program(), "embed", env={"PREFLIGHT_GUARDS": "0"})
        self.assert_clean(run)
        self.assertEqual(run.report["launches"]["judged_in_part"], 1)

    def test_a_tensor_map_and_wgmma(self) -> None:
        if capability() != 90:
            self.skipTest("this GPU is no sm_90")
        program = self.program()
        found = self.assert_finds(
            watch(program, "tensor_map"),
            f"^multiply_tile{site('tensor_map', 'guarded.cu')}.*1000 x 64 .*needs 128000 B.* has 126720 B",
        )
        self.assertEqual(found["kind"], "before_launch")
        self.assert_finds(watch(program, "wgmma"), "outside its block's shared memory")
        self.check_twin(program, "wgmma")


class Libraries(Case):
    def test_thrust_and_cublas(self) -> None:
        program = built("libraries", "-lcublas")
        run = watch(program)
        self.assert_clean(run)
        self.assertEqual(run.out, subprocess.check_output(program, text=True))
        self.assertGreater(run.report["launches"]["judged"], 10)

    def test_with_every_access_guarded(self) -> None:
        program = built("libraries", "-lcublas")
        for scope in ("all_sites", "without_analysis"):
            with self.subTest(scope):
                run = watch(program, env={"PREFLIGHT_DETAIL_GUARD": scope})
                self.assert_clean(run)
                self.assertEqual(run.out, subprocess.check_output(program, text=True))
                self.assertGreater(run.report["launches"]["guarded"], 10)


class OwnTests(Case):
    def check(self, program: str, scope: str) -> None:
        # That case has CUDA refuse a launch.
        skips = ["-tce=local memory*"] if program.endswith("configure") else []
        with self.subTest(program, scope=scope):
            env = {"PREFLIGHT_DETAIL_GUARD": scope}
            self.assert_clean(watch(program, *skips, env=env))

    def test_no_finding(self) -> None:
        for program in os.environ["OWN_TESTS"].split("|"):
            self.check(program, "")
            # The products have their own runs with every access guarded.
            if "matvec" not in program:
                self.check(program, "all_sites")


if __name__ == "__main__":
    if capability() == 0:
        print("skipped: no GPU")
        sys.exit(SKIPPED)
    unittest.main()
