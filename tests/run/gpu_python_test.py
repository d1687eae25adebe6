"""preflight-run on a GPU, with Python's real frameworks."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import SKIPPED, Case, Run, capability, needs, watch

HERE = Path(__file__).resolve().parent / "gpu" / "python"
WORK = tempfile.TemporaryDirectory(prefix="preflight-run-")
CACHES = (
    "CUPY_CACHE",
    "PYCUDA_CACHE",
    "NUMBA_CACHE",
    "TRITON_CACHE",
    "TORCHINDUCTOR_CACHE",
    "TORCH_EXTENSIONS",
)


def last_line(printed: str) -> str:
    """Each program's results. PyCUDA also prints the names of temporary folders."""
    return printed.splitlines()[-1]


def plain(program: str, env: dict[str, str] | None = None) -> str:
    command = [sys.executable, str(HERE / program)]
    return last_line(
        subprocess.check_output(command, env={**os.environ, **(env or {})}, text=True)
    )


def files_in(cache: str) -> dict[Path, bytes]:
    files = Path(os.environ[f"{cache}_DIR"]).rglob("*")
    return {each: each.read_bytes() for each in files if each.is_file()}


class PythonCase(Case):
    def check_mistakes(self, program: str, env: dict[str, str] | None = None) -> Run:
        run = watch(sys.executable, HERE / program, env=env)
        self.assert_as_marked(run, HERE / program)
        return run

    def check_after_plain_run(self, program: str, cache: str) -> Run:
        """The plain run fills the cache, and what it stored stays as it was."""
        printed = plain(program)
        stored = files_in(cache)
        run = self.check_mistakes(program)
        self.assertEqual(last_line(run.out), printed)
        self.assertTrue(stored and stored.items() <= files_in(cache).items())
        return run

    def check_gather(self, framework: str) -> None:
        run = watch(sys.executable, HERE / "gathers.py", framework)
        found = self.assert_finds(
            run, "gather.* at gathers.py:.*bytes 1200 to 1203 of argument table"
        )
        self.assertEqual(
            (found["kind"], found["count"], run.out), ("guard", 1, "299.0\n0.0\n")
        )
        self.assert_all_checked(run)

    def check_usual(self, program: str, least_checked: int) -> Run:
        with ThreadPoolExecutor() as pool:
            printed = pool.submit(plain, program)
            run = watch(sys.executable, HERE / program)
        self.assert_clean(run)
        self.assertEqual(
            (last_line(run.out), run.report["remarks"]), (printed.result(), [])
        )
        self.assertGreaterEqual(
            run.report["launches"]["judged"], least_checked, run.err
        )
        return run


class CuPy(PythonCase):
    def setUp(self) -> None:
        needs("cupy")

    def test_mistakes(self) -> None:
        self.assert_all_checked(
            self.check_after_plain_run("cupy_mistakes.py", "CUPY_CACHE")
        )

    def test_a_gather(self) -> None:
        self.check_gather("cupy")

    def test_its_own_operations(self) -> None:
        self.check_usual("cupy_usual.py", 100)

    def test_an_interpreter_that_ignores_its_environment(self) -> None:
        program = HERE / "cupy_faults.py"
        run = watch(sys.executable, "-E", program, "too_few", options=("--stop",))
        self.assert_finds(
            run,
            "^add_step at cupy_faults.py:.* takes 3 arguments, and the call gives 2",
        )


class CuPyFaults(Case):
    def test_launches_that_end_the_program(self) -> None:
        needs("cupy")
        for mistake, words in {
            "array_object": "^add_step at cupy_faults.py:.*argument 1 .*pageable host memory",
            "huge_local_array": "^flip_columns at cupy_faults.py:.* 1228800 B of local memory",
            "late_fault": "^add_step at cupy_faults.py:.*tried to read 4 B at 0xdead0000",
        }.items():
            with self.subTest(mistake):
                self.assert_finds(
                    watch(sys.executable, HERE / "cupy_faults.py", mistake), words
                )
        self.assert_finds(
            watch(
                sys.executable,
                HERE / "cupy_faults.py",
                "late_fault",
                env={"PREFLIGHT_GUARDS": "0"},
            ),
            "running:\n  add_step at cupy_faults.py:.*, 2\\)",
        )
        self.assert_clean(watch(sys.executable, HERE / "cupy_faults.py", "none"))


class PyCUDA(PythonCase):
    def setUp(self) -> None:
        needs("pycuda")

    def test_mistakes(self) -> None:
        run = self.check_after_plain_run("pycuda_mistakes.py", "PYCUDA_CACHE")
        self.assertEqual(
            run.report["launches"]["not_judged"], 1
        )  # it lacks an argument
        run = watch(
            sys.executable,
            HERE / "pycuda_mistakes.py",
            "no_shared",
            options=("--stop",),
        )
        self.assert_finds(
            run, "^reverse at pycuda_mistakes.py:.* needs at least 4096 B"
        )

    def test_its_own_operations(self) -> None:
        self.check_usual("pycuda_usual.py", 20)


class Numba(PythonCase):
    def test_a_gather(self) -> None:
        needs("numba_cuda")
        self.check_gather("numba")

    def test_mistakes(self) -> None:
        needs("numba_cuda")
        printed = plain("numba_mistakes.py")
        for _ in ("with the plain run's cache", "with its own"):
            run = self.check_mistakes("numba_mistakes.py")
            self.assert_all_checked(run)
            self.assertEqual(last_line(run.out), printed)
        self.assertEqual(plain("numba_mistakes.py"), printed)


class Triton(PythonCase):
    def setUp(self) -> None:
        needs("torch", "triton")

    def test_mistakes(self) -> None:
        plain("triton_mistakes.py")
        for settings in ("", "expandable_segments:True"):
            env = {"PYTORCH_CUDA_ALLOC_CONF": settings}
            self.assert_all_checked(self.check_mistakes("triton_mistakes.py", env))

    def test_guards_and_tensor_maps(self) -> None:
        self.assert_all_checked(self.check_mistakes("triton_guards.py"))

    def test_usual_kernels(self) -> None:
        run = self.check_usual("triton_usual.py", 10)
        self.assert_all_checked(run)
        own = [each for each in run.report["kernels"] if each["is_own"]]
        self.assertEqual(
            {each["name"] for each in own},
            {"softmax", "layer_norm", "matmul", "attention"},
        )
        for kernel in own:
            in_global_memory = [
                a for a in kernel["accesses"] if ".global" in a["statement"]
            ]
            self.assertEqual(
                {a["verdict"] for a in in_global_memory}, {"proved"}, kernel["name"]
            )

    def test_pytest_fails_each_wrong_test(self) -> None:
        needs("pytest", "xdist")
        options = ("--preflight", "-n2", "-p", "no:cacheprovider")
        run = watch(sys.executable, "-m", "pytest", HERE / "pytest_cases.py", *options)
        self.assertIn("4 failed, 3 passed", run.out)
        self.assertRegex(run.out, "FAILED.*test_scatter.100")
        for length in (1000, 900, 800):
            self.assertRegex(
                run.out, rf"preflight: fill at pytest_cases.py:.*shape \({length},\)"
            )


class Extension(PythonCase):
    def test_mistakes(self) -> None:
        needs("torch")
        machine_code_only = {"TORCH_CUDA_ARCH_LIST": str(capability() / 10)}
        program = "extension_mistakes.py"
        with ThreadPoolExecutor() as pool:
            printed = pool.submit(plain, program, machine_code_only)
            run = self.check_mistakes(program, machine_code_only)
        self.assert_all_checked(run)
        self.assertEqual(last_line(run.out), printed.result())
        for setting in (
            {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"},
            {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
            {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},
        ):
            with self.subTest(setting):
                self.assert_all_checked(
                    self.check_mistakes(program, machine_code_only | setting)
                )

        script = "import torch, unported; unported.added(torch.ones(256, device='cuda'), 256)"
        built = {
            "PYTHONPATH": os.path.join(os.environ["TORCH_EXTENSIONS_DIR"], "unported")
        }
        run = watch(sys.executable, "-c", script, env=built)
        self.assertRegex(
            run.err,
            "not checked, 1 launch of add_one: its extension .*TORCH_CUDA_ARCH_LIST=.*PTX",
        )


class PyTorch(PythonCase):
    def test_training_has_the_plain_losses(self) -> None:
        needs("torch")
        run = self.check_usual("torch_training.py", 20)
        self.assertGreater(run.report["launches"]["all"], 400)
        self.assertFalse(
            [each["name"] for each in run.report["kernels"] if each["is_own"]]
        )
        self.assertEqual(run.err.count("torch.profiler starts here"), 1)

    def test_its_own_cupti_is_used_though_cuda_starts_first(self) -> None:
        needs("torch")
        script = (
            "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0); import torch; torch.ones(1, device='cuda');"
            "print(*{line.split()[-1] for line in open('/proc/self/maps') if 'libcupti' in line})"
        )
        run = watch(sys.executable, "-c", script)
        self.assert_clean(run)
        self.assertEqual(
            run.out, subprocess.check_output([sys.executable, "-c", script], text=True)
        )


class JAX(PythonCase):
    def test_its_pool_is_never_a_bound(self) -> None:
        needs("jax", "cupy")
        run = self.check_mistakes("jax_arrays.py")
        (own,) = (each for each in run.report["kernels"] if each["is_own"])
        self.assertEqual(
            (own["launches"]["judged"], own["launches"]["not_judged"]), (2, 1)
        )
        self.assertGreater(len(run.report["kernels"]), 2)


if __name__ == "__main__":
    if capability() == 0:
        print("skipped: no GPU")
        sys.exit(SKIPPED)
    for cache in CACHES:
        os.environ[f"{cache}_DIR"] = tempfile.mkdtemp(dir=WORK.name)
    os.environ.update(
        CUBLAS_WORKSPACE_CONFIG=":4096:8", XLA_PYTHON_CLIENT_MEM_FRACTION="0.02"
    )
    unittest.main()
