"""preflight-run on Python with no GPU: the programs in fake/programs, on the stand-in frameworks in fake/python."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from harness import Case, Run, moved_prefix, needs, watch

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE / "fake" / "programs"
ONE_LAUNCH = PROGRAMS / "one_launch.py"
OVERRUN = "^copy at one_launch.py:.*argument x .float32, shape .100,"
PYTEST = (PROGRAMS / "pytest_cases.py", "--preflight", "-p", "no:cacheprovider", "-rf")


class PythonCase(Case):
    def assert_tests_fail(self, status: int, out: str) -> None:
        self.assertEqual(status, 1, out)
        self.assertRegex(out, "6 failed, 2 passed, 1 xfailed")
        for length in (100, 110, 120):
            self.assertRegex(
                out,
                rf"test_fill\[{length}.* _+\n(.*\n)?preflight: fill at pytest_cases.py:.*\({length},\)",
            )
        self.assertRegex(out, "test_child _+\n(.*\n)?preflight: copy at one_launch.py")


class Hooks(PythonCase):
    def setUp(self) -> None:
        needs("numpy")

    def test_tensors(self) -> None:
        run = watch(sys.executable, PROGRAMS / "tensors.py")
        self.assert_as_marked(run, PROGRAMS / "tensors.py")
        self.assert_all_checked(run)
        self.assertIn("torch.profiler starts here", run.err)
        self.assertEqual(
            run.report["findings"][0]["call"]["file"], str(PROGRAMS / "tensors.py")
        )

    def test_types(self) -> None:
        run = watch(sys.executable, PROGRAMS / "raw_kernels.py")
        self.assert_as_marked(run, PROGRAMS / "raw_kernels.py")

    def assert_not_checked(self, run: Run, why: str) -> None:
        self.assertEqual(
            (run.out, run.report["launches"]["not_judged"]), ("done\n", 1), run.err
        )
        self.assertRegex(
            run.err,
            f"(?m)^preflight-run: not checked, 1 launch of copy: .*{why}.*\n.* 1 launch of 1 kernel",
        )

    def test_a_pool_is_never_a_bound(self) -> None:
        self.assert_finds(watch(sys.executable, ONE_LAUNCH, "bare"), "which has 400 B")
        later = {"FAKE_LATER_PYTORCH": "1"}
        for run in (
            watch(sys.executable, ONE_LAUNCH, "freed"),
            watch(sys.executable, ONE_LAUNCH, "bare", env=later),
        ):
            self.assert_clean(run)
            self.assert_not_checked(run, "in a framework's pool")
        self.assert_finds(watch(sys.executable, ONE_LAUNCH, env=later), OVERRUN)

    def test_an_unknown_version_runs_and_is_not_called_checked(self) -> None:
        run = watch(sys.executable, ONE_LAUNCH, env={"FAKE_LATER_TRITON": "1"})
        self.assert_not_checked(run, "does not know the hooks of triton")


class Interpreters(PythonCase):
    def setUp(self) -> None:
        needs("pytest", "xdist")

    def test_children_are_followed(self) -> None:
        start = f"import subprocess, sys; subprocess.run([sys.executable, {str(ONE_LAUNCH)!r}])"
        self.assert_finds(watch(sys.executable, "-c", start), OVERRUN)
        own_path = f"PYTHONPATH={os.environ['PYTHONPATH']}"
        self.assert_finds(watch("env", own_path, sys.executable, ONE_LAUNCH), OVERRUN)

    def test_a_program_with_no_framework_has_its_line(self) -> None:
        source = "__global__ void set(int* x) { *x = 0; }"
        script = f"from fake_cuda import *\nKernel(compiled({source!r}, ('-lineinfo',)), 'set').launch(1, [0])"
        self.assert_finds(
            watch(sys.executable, "-c", script), "^set at <string>:2: .*which is null"
        )

    def test_the_users_sitecustomize_runs_and_nothing_else_shows(self) -> None:
        script = "import sys; print(sys.path, sys.modules.get('sitecustomize'), 'ctypes' in sys.modules)"
        with tempfile.TemporaryDirectory() as folder:
            for _ in ("without one", "with one"):
                with mock.patch.dict(os.environ, PYTHONPATH=folder):
                    printed = subprocess.check_output(
                        [sys.executable, "-c", script], text=True
                    )
                    run = watch(sys.executable, "-c", script)
                self.assertEqual(run.out, printed)
                self.assertNotIn("Error", run.err)
                Path(folder, "sitecustomize.py").write_text("print('mine')")
        self.assertIn("mine\n", printed)

    def test_a_prefix_needs_nothing_from_pip(self) -> None:
        with moved_prefix():
            self.assert_finds(watch(sys.executable, ONE_LAUNCH), OVERRUN)
            run = watch(sys.executable, "-m", "pytest", *PYTEST, "-n2")
        self.assert_tests_fail(run.status, run.out)


class Wheel(PythonCase):
    def setUp(self) -> None:
        needs("pip", "scikit_build_core", "pytest", "xdist")

    def test_it_works_outside_the_checkout(self) -> None:
        with tempfile.TemporaryDirectory() as folder:

            def run(*words: str | Path) -> subprocess.CompletedProcess[str]:
                return subprocess.run(
                    words, cwd=folder, text=True, capture_output=True, check=False
                )

            pip = (sys.executable, "-m", "pip", "-q")
            built = run(
                *pip,
                "wheel",
                "--no-build-isolation",
                "--no-index",
                f"--config-settings=cmake.define.CMAKE_PROJECT_preflight_INCLUDE={HERE / 'unoptimised.cmake'}",
                HERE.parent.parent,
            )
            self.assertEqual(built.returncode, 0, built.stdout + built.stderr)
            (wheel,) = Path(folder).glob("preflight_cuda-*-py3-none-linux_*.whl")
            run(sys.executable, "-m", "venv", "--without-pip", "env")
            python = Path(folder, "env", "bin", "python")
            self.assertEqual(
                run(
                    *pip, "--python", python, "install", "--no-index", wheel
                ).returncode,
                0,
            )
            (packages,) = Path(folder).glob("env/lib/*/site-packages")
            self.assertTrue((packages / "preflight_cuda" / "py.typed").exists())
            requirements = "import importlib.metadata as m, json; print(json.dumps(m.requires('preflight-cuda')))"
            self.assertIsNone(json.loads(run(python, "-c", requirements).stdout))

            with mock.patch.dict(
                os.environ, PREFLIGHT_RUN=str(python.with_name("preflight-run"))
            ):
                self.assert_finds(watch(python, ONE_LAUNCH), OVERRUN)
            (packages / "for_pytest.pth").write_text(sysconfig.get_path("purelib"))
            for options in (("-Werror",), ("-n2",)):
                tests = run(python, "-m", "pytest", *PYTEST, *options)
                self.assert_tests_fail(tests.returncode, tests.stdout)
            right = run(python, "-m", "pytest", *PYTEST, "-k128")
            self.assertEqual(right.returncode, 0, right.stdout)
            self.assertIn("2 checked, 0 not checked; 0 findings", right.stderr)


if __name__ == "__main__":
    os.environ["PYTHONPATH"] = str(HERE / "fake" / "python")
    # Other plugins may import the real frameworks.
    os.environ["PYTEST_ADDOPTS"] = (
        "-p no:jaxtyping -p no:hypothesispytest -p no:benchmark"
    )
    unittest.main()
