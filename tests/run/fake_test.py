"""preflight-run with no GPU. PROGRAM runs on the fake driver, and BUILD_DIR is installed by CMAKE."""

import json
import os
import re
import tempfile
import unittest
from pathlib import Path

from harness import Case, Run, moved_prefix, watch

PROGRAM = os.environ["PROGRAM"]
UNGUARDED = {"PREFLIGHT_GUARDS": "0"}


class Findings(Case):
    def test_a_right_program_is_checked_and_reported(self) -> None:
        run = watch(PROGRAM, "right", "right", "small")
        self.assert_clean(run)
        self.assertIn(
            "3 launches of 1 kernel: 3 checked, 0 not checked; 0 findings.", run.err
        )
        self.assertNotIn("idle", run.err)
        kernel = run.report["kernels"][0]
        self.assertEqual(run.report["version"], 1)
        self.assertIn(
            "pf::kernel<fill, pf::max_threads<256>>", kernel["descriptor_line"]
        )
        first = kernel["configurations"][0]
        self.assertEqual((first["grid"], first["launches"]), ([200, 1, 1], 2))
        self.assertEqual(first["occupancy"]["blocks_per_sm"], 8)
        self.assertEqual(first["reach"], [{"begin": 0, "end": 4096}, None])

    def test_an_access_that_depends_on_data_is_guarded(self) -> None:
        run = watch(PROGRAM, "right", "scatter", options=("--require-checked",))
        self.assert_clean(run)
        self.assertRegex(run.err, "2 checked, 0 not checked.*\n.*1 launch had guards")
        (scatter,) = (k for k in run.report["kernels"] if k["name"] == "scatter")
        self.assertEqual([a["guarded"] for a in scatter["accesses"]], [False, True])

    def test_a_stopped_access_is_a_finding(self) -> None:
        for then in ((), ("wait_for_gpu", "abort")):
            found = self.assert_finds(
                watch(PROGRAM, "scatter_past", *then),
                "^scatter at program.cpp:.*write bytes 4096 to 4099 of argument 1",
            )
            self.assertEqual(
                (found["kind"], found["count"], found["stopped_accesses"]),
                ("guard", 2, 10),
            )

    def test_a_copy_that_cannot_be_loaded_yet_is_loaded_for_a_repeat(self) -> None:
        run = watch(PROGRAM, "scatter_while_busy", *("sleep", "scatter") * 3)
        self.assert_clean(run)
        self.assertRegex(
            run.err, "not checked, .* of scatter: .*wait for work on the GPU"
        )
        self.assertGreater(run.report["launches"]["guarded"], 0)

    def test_a_kernel_with_no_copy_is_not_checked(self) -> None:
        run = watch(PROGRAM, "old_driver", "scatter")
        self.assert_clean(run)
        self.assertRegex(
            run.err, "not checked, 1 launch of scatter: .*PTX is newer than the driver"
        )

    def test_no_load_meets_work_that_another_thread_enqueues(self) -> None:
        for function, options in (
            ("cuStreamWaitValue32_v2", ()),
            ("cuLaunchHostFunc", ()),
            ("cuLaunchKernel", ()),
            ("cuLaunchKernel", ("--only", "scatter")),
        ):
            with self.subTest(function, options=options):
                held = watch(PROGRAM, f"late:{function}", options=options)
                self.assert_clean(held)
                self.assertEqual(held.report["launches"]["guarded"], 1)
            with self.subTest(function, options=options, is_under_way=True):
                awaited = watch(PROGRAM, f"slow:{function}", options=options)
                self.assertEqual(awaited.status, 0, awaited.err)
                self.assertIn("would wait for work on the GPU", awaited.err)

    def test_without_guards_that_access_is_named(self) -> None:
        self.assertEqual(
            watch(PROGRAM, "right", env={"PREFLIGHT_GUARDS": "maybe"}).status, 125
        )
        run = watch(PROGRAM, "right", "scatter", "scatter", env=UNGUARDED)
        self.assert_clean(run)
        self.assertIn("1 checked, 2 checked in part, 0 not checked", run.err)
        self.assertIn("in part, 2 launches of scatter: all but a write", run.err)
        self.assertEqual(run.report["launches"]["judged_in_part"], 2)
        read, write = run.report["kernels"][0]["accesses"]
        self.assertEqual((read["verdict"], read["kind"]), ("proved", "read"))
        self.assertEqual((write["verdict"], write["reason"]), ("unknown", "data"))
        self.assertEqual(write["statement"], "st.global.u32 [%rd3], 0")
        self.assertEqual((write["ptx_line"], write["argument"]), (15, 1))

    def test_a_race_is_a_finding_unless_it_is_suppressed(self) -> None:
        finding = self.assert_finds(watch(PROGRAM, "race"), "^total .*use an atomic")
        self.assertEqual((finding["kind"], finding["code"]), ("before_launch", "race"))
        with tempfile.NamedTemporaryFile("w") as meant:
            print("total race", file=meant, flush=True)
            self.assert_clean(
                watch(PROGRAM, "race", options=("--suppress", meant.name))
            )
        run = watch(PROGRAM, "scatter_many")
        self.assert_clean(run)
        self.assertRegex(run.report["kernels"][0]["thread_gap"], "races, since .* data")
        self.assertIn("a check of threads did not finish in scatter", run.err)

    def test_a_short_grid_is_found_once_nothing_can_mend_it(self) -> None:
        for steps, occasion in (
            (("short", "copy", "tail"), "they are copied"),
            (("small", "short", "short", "free"), "they are freed"),
            (("clear", "short", "copy_head"), "the program ends"),
        ):
            finding = self.assert_finds(
                watch(PROGRAM, *steps),
                f"^fill .*elements 768 to 1023 of argument 1 are never written before {occasion}"
                r"\. The grid has 3 blocks along x, and the kernel's own bound needs 4",
            )
            self.assertEqual((finding["kind"], finding["code"]), ("unwritten", "grid"))

    def test_an_array_may_be_filled_in_several_steps(self) -> None:
        for steps in (
            "short copy_head tail",
            "tail short",
            "short clear",
            "short scatter",
        ):
            with self.subTest(steps):
                self.assert_clean(watch(PROGRAM, *steps.split(), "copy", "free"))

    def test_an_access_has_its_worst_verdict_over_all_processes(self) -> None:
        run = watch("sh", "-c", '"$0" right overrun right && "$0" right', PROGRAM)
        (access,) = run.report["kernels"][0]["accesses"]
        self.assertEqual(access["verdict"], "violated")
        self.assertEqual(access["witness"]["bytes"], {"begin": 4096, "end": 4100})

    def test_idle_sms_are_named_only_after_a_long_time(self) -> None:
        self.assertNotIn("idle", watch(PROGRAM, "small", "sleep").err)
        self.assertIn(
            "most SMs idle: fill, with 4 blocks on 132 SMs, for about",
            watch(PROGRAM, "endless_fill", "sleep").err,
        )

    def test_the_report_has_each_field_of_version_1(self) -> None:
        def fields(value: object, path: str = "") -> set[tuple[str, type]]:
            inner: list[tuple[str, object]] = []
            if isinstance(value, dict):
                inner = [(f"{path}.{key}", each) for key, each in value.items()]
            elif isinstance(value, list):
                inner = [(f"{path}[]", each) for each in value]
            return {(path, type(value))}.union(*(fields(v, p) for p, v in inner))

        stored = Path(__file__).with_name("report_version_1.json").read_bytes()
        today = watch(PROGRAM, "right", "overrun", "stuck").report
        self.assertLessEqual(fields(json.loads(stored)), fields(today))

    def test_a_repeated_mistake_is_one_finding_over_all_processes(self) -> None:
        run = watch("sh", "-c", '"$0" close overrun && "$0" overrun', PROGRAM)
        finding = self.assert_finds(
            run, "^fill.*bytes 4096 to 4099 of argument 1.*1025 float"
        )
        self.assertEqual((len(run.report["findings"]), finding["count"]), (1, 100))
        self.assertRegex(run.err, "arguments .0x7[0-9a-f]*, 1025.(.|\n)*: 100 times")
        source = Path(__file__).with_name("fake") / "program.cpp"
        line = source.read_text().split("// site: overrun")[0].count("\n") + 1
        self.assertEqual(finding["site"], f"program.cpp:{line}")

    def test_bad_pointers_and_refusals(self) -> None:
        self.assert_finds(
            watch(PROGRAM, "junk"), "argument 1 .0xdead0000. is freed or junk"
        )
        self.assert_finds(
            watch(PROGRAM, "over_bound"), "over the kernel's __launch_bounds__.256."
        )
        run = watch(PROGRAM, "opt_in")
        self.assert_finds(run, "60000 B .* over the 49152 B .*cudaFuncSetAttribute")
        self.assertEqual(run.report["launches"]["refused"], 1)

    def test_a_fault_names_the_running_launch_alone(self) -> None:
        start = ("right", "right", "stuck", "right", "right", "fault")
        for end, status in ((("synchronize", "abort"), -6), (("right",), 0), ((), 0)):
            run = watch(PROGRAM, *start, *end, options=("--error-exitcode=0",))
            # "or ran last" is added if a busy CPU kept the events from being read just before the fault.
            self.assert_finds(
                run,
                "This launch was running(, or ran last)?:\n  <stuck>[^\n]* grid .7,[^\n]*\nIt is",
            )
            self.assertEqual(run.status, status)
            self.assertIn("not checked, 1 launch of <stuck>", run.err)

    def test_a_hang_is_named_and_ended(self) -> None:
        steps = ("right", "stuck", "right", "say", "wait")
        timed = watch(
            "sh", "-c", '"$0" "$@" & wait', PROGRAM, *steps, options=("--timeout=2",)
        )
        interrupted = watch(PROGRAM, *steps, interrupt_after="said")
        for run, status in ((timed, 124), (interrupted, -2)):
            self.assertEqual(
                (run.status, len(run.report["running"])), (status, 1), run.err
            )
            self.assertRegex(run.err, "this launch was running:\n.*<stuck>")

    def test_a_frozen_program_is_not_said_to_be_running(self) -> None:
        run = watch(PROGRAM, "right", "stuck", "freeze", options=("--timeout=2",))
        self.assertEqual(run.status, 124)
        self.assertRegex(run.err, "this launch was running, or ran last:\n.*<stuck>")

    def test_configurations_are_bounded(self) -> None:
        kernel = watch(PROGRAM, "many").report["kernels"][0]
        self.assertEqual(len(kernel["configurations"]), 64)
        self.assertEqual(kernel["launches_in_other_configurations"], 36)


class Options(Case):
    def test_input_output_and_status_are_the_programs(self) -> None:
        run = watch(
            "sh", "-c", 'cat; echo "$1"; exit 7', "sh", "--stop $x", given="in\n"
        )
        self.assertEqual((run.status, run.out), (7, "in\n--stop $x\n"))
        self.assertEqual(watch(PROGRAM, "right", "fail").status, 3)

    def test_a_finding_or_nothing_to_watch_is_a_failure(self) -> None:
        for steps, status in (("overrun", 1), ("say", 125)):
            self.assertEqual(watch(PROGRAM, steps).status, status)
            as_program = watch(PROGRAM, steps, options=("--error-exitcode", "0"))
            self.assertEqual(as_program.status, 0)
        self.assertIn("error: no launch was watched", watch("true").err)
        run = watch(PROGRAM, "right", options=("--only", "other"))
        self.assertEqual(run.status, 125)
        self.assertIn("--only picks none", run.err)

    def test_the_queues_are_left_as_they_are(self) -> None:
        self.assertNotIn("CUDA_SCALE_LAUNCH_QUEUES", watch("env").out)

    def test_error_exitcode_stop_and_only(self) -> None:
        code = ("--error-exitcode", "9")
        self.assertEqual(watch(PROGRAM, "overrun", options=code).status, 9)
        self.assertEqual(watch(PROGRAM, "right", "fail", options=code).status, 3)
        run = watch(
            "sh",
            "-c",
            '"$0" say right overrun say; echo on',
            PROGRAM,
            options=("--stop",),
        )
        self.assertEqual(
            (run.status, run.out, run.report["launches"]["all"]), (1, "said\n", 1)
        )
        self.assert_finds(watch(PROGRAM, "overrun", options=("--only", "f*l")), "fill")
        run = watch(PROGRAM, "overrun", "stuck", options=("--only", "stuck"))
        self.assert_clean(run)
        self.assertEqual(run.report["launches_left_out"], 50)

    def test_require_checked(self) -> None:
        required = ("--require-checked",)
        self.assertEqual(watch(PROGRAM, "right", options=required).status, 0)
        for step, line in (("scatter", "checked in part"), ("stuck", "not checked")):
            run = watch(PROGRAM, "right", step, options=required, env=UNGUARDED)
            self.assertEqual(run.status, 1)
            self.assertRegex(
                run.err,
                f"^preflight-run: {line}, 1 launch(.|\n)*1 of your own kernels was not",
            )

    def suppressing(self, text: bytes, *steps: str) -> Run:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "known.txt").write_bytes(text)
            options = (
                "--suppress",
                f"{folder}/known.txt",
                "--require-checked",
                "--stop",
            )
            return watch(PROGRAM, *steps, options=options)

    def test_suppressions(self) -> None:
        text = Path(__file__).with_name("suppressions_version_1.txt").read_text()
        for saved in (
            text,
            "\ufeff" + text.replace("\n", "\r\n"),
            text.replace("\n", "\r"),
        ):
            run = self.suppressing(saved.encode(), "overrun", "old_driver", "scatter")
            self.assertEqual(run.report["launches"]["guarded"], 0)
            self.assert_clean(run)
            self.assertEqual(run.report["suppressed"][0]["count"], 50)
            self.assertIn("0 findings, and 1 suppressed.", run.err)
            self.assertRegex(run.err, r"matched nothing: .*known.txt:6: fil \*\n")
        self.assert_finds(self.suppressing(b"fill refused", "overrun"), "^fill")
        self.assert_clean(self.suppressing(b"scatter guard", "scatter_past"))
        self.assert_clean(self.suppressing(b"fill refused", "right", "over_bound"))
        for bad, words in (
            (b"fill", "known.txt:1: a line needs a kernel and a kind"),
            (b"\nfill pointers", "known.txt:2: pointers is no kind"),
            (b"version 2", "reads version 1, and not 2"),
            ("fill *".encode("utf-16"), "Save it as UTF-8"),
            ("fill\xa0*".encode(), "not ASCII"),
            (b"#" * (2 << 20), "over the 1 MiB"),
        ):
            run = self.suppressing(bad, "say")
            self.assertEqual((run.status, run.out), (125, ""))
            self.assertIn(words, run.err)

    def test_sarif(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "findings.sarif")
            run = watch(
                PROGRAM,
                "overrun",
                "scatter",
                options=("--sarif", str(file)),
                env=UNGUARDED,
            )
            log = json.loads(file.read_bytes())
        finding, gap = log["runs"][0]["results"]
        self.assertEqual(
            (log["version"], finding["ruleId"], finding["level"]),
            ("2.1.0", "pointer", "error"),
        )
        self.assertEqual(
            finding["message"]["text"], run.report["findings"][0]["message"]
        )
        place = finding["locations"][0]["physicalLocation"]
        self.assertRegex(place["artifactLocation"]["uri"], "fake/program.cpp$")
        self.assertEqual(
            f"program.cpp:{place['region']['startLine']}",
            run.report["findings"][0]["site"],
        )
        self.assertEqual((gap["ruleId"], gap["level"]), ("not_checked", "note"))
        self.assertIn("watched_on_fake", json.dumps(gap["locations"]))

    def test_names_stay_text_in_the_page(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "page.html")
            watch(
                PROGRAM, "overrun", "stuck", "<script>", options=("--html", str(page))
            )
            text = page.read_text(encoding="utf-8")
        self.assertNotRegex(text, "<script|<stuck")
        self.assertRegex(
            text,
            re.compile(
                "Finding 1, 50 times.*Accesses: 1 violated.*PTX line 9.*st.global.u32"
                ".*argument 1: bytes 0 to 4115",
                re.DOTALL,
            ),
        )

    def test_errors_name_their_cause(self) -> None:
        for run, status, words in (
            (watch("no such program"), 127, "no such program is not found"),
            (watch(__file__), 126, "cannot be run: Permission denied"),
            (watch(), 125, "no program was given"),
            (watch(PROGRAM, options=("--stpo",)), 125, "unknown option --stpo"),
            (
                watch(PROGRAM, options=("--timeout", "1m")),
                125,
                "seconds above 0, not 1m",
            ),
            (watch(PROGRAM, options=("--error-exitcode=256",)), 125, "from 0 to 255"),
            (watch(PROGRAM, options=("--html",)), 125, "--html needs a value"),
            (
                watch(PROGRAM, "say", options=("--html", "/no/such/x")),
                125,
                "cannot be written",
            ),
            (watch(PROGRAM, "say", env={"FAKE_DRIVER": "12.0"}), 125, "12.4 or later"),
            (
                watch(PROGRAM, "say", env={"FAKE_DRIVER": "profiled"}),
                125,
                "another profiler",
            ),
            (
                watch(PROGRAM, env={"CUDA_INJECTION64_PATH": "x.so"}),
                125,
                "another profiler",
            ),
        ):
            self.assertEqual((run.status, run.out), (status, ""), run.err)
            self.assertIn(words, run.err)

    def test_it_works_from_a_prefix_that_has_moved(self) -> None:
        with moved_prefix():
            self.assert_finds(watch(PROGRAM, "overrun"), "fill")


if __name__ == "__main__":
    unittest.main()
