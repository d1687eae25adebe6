"""compare.py PREFLIGHT_RUN [GROUP...]: takes each barrier out of real kernels in turn.

It counts how many of the removals that compute-sanitizer's racecheck flags are also
found by preflight-run. The programs carry only PTX, which is edited in place.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
BARRIER = re.compile(rb"\b(bar|barrier)(\.warp)?\.sync\s[^;]*;")
CUB = ("REDUCE", "SCAN", "SELECT", "RADIX_SORT", "MERGE_SORT", "HISTOGRAM")


@dataclass
class Workload:
    group: str
    name: str
    edited: Path  # the file that has the PTX
    before: list[str]  # the command's words before that file, and after it
    after: list[str]

    def command(self, file: Path) -> list[str]:
        return [*self.before, str(file), *self.after]


def build(work: Path, source: str, *flags: str) -> Path:
    program = work / (Path(source).stem + "".join(flags))
    folders = [f"-I{ROOT / each}" for each in ("include", "tests", "bench", "tools")]
    ptx_alone = ["-gencode=arch=compute_90,code=compute_90", "--compress-mode=none"]
    command = ["nvcc", "-std=c++17", *ptx_alone, *folders, *flags, str(HERE / source)]
    subprocess.run([*command, "-o", program], check=True)
    return program


def workloads(work: Path, group: str) -> list[Workload]:
    if group == "ours":
        program = build(work, "ours.cu")
        names = ("shapes", "rows", "columns", "stencil")
        return [Workload(group, name, program, [], [name]) for name in names]
    if group == "triton":
        import triton_ptx

        launcher = str(build(work, "launch_ptx.cpp", "-lcuda"))
        made: list[Workload] = []
        for ptx, name, launch in triton_ptx.kernels():
            file = work / f"{name}{len(made)}.ptx"
            file.write_text(ptx)
            made.append(Workload(group, file.stem, file, [launcher], [name, launch]))
        return made
    return [Workload("cub", group.lower(), build(work, "cub.cu", f"-D{group}"), [], [])]


def watch(command: list[str], report: Path) -> Any:
    options = ["--timeout", "100", "--json", str(report)]
    subprocess.run(
        [sys.argv[1], *options, "--", *command], capture_output=True, check=False
    )
    return json.loads(report.read_text())


def is_flagged(command: list[str]) -> bool:
    racecheck = ["timeout", "100", "compute-sanitizer", "--tool", "racecheck"]
    run = subprocess.run([*racecheck, *command], capture_output=True, check=False)
    return b"Race reported" in run.stdout


def barriers_of(load: Workload) -> list[tuple[Workload, str, tuple[int, int]]]:
    """Those of the kernels that it launches. As it is, it must have no finding."""
    report = watch(
        load.command(load.edited), load.edited.with_name(load.name + ".json")
    )
    if report["findings"] or report["exit_status"] != 0:
        sys.exit(f"{load.name} is not clean as it is: {report['findings']}")
    if is_flagged(load.command(load.edited)):
        print(f"racecheck flags {load.name} as it is, so it is left out")
        return []
    text = load.edited.read_bytes()
    found = []
    for kernel in report["kernels"]:
        start = text.index(f".entry {kernel['symbol']}(".encode())
        end = text.find(b".entry ", start + 1)
        for match in BARRIER.finditer(text, start, end if end >= 0 else len(text)):
            found.append((load, kernel["symbol"], match.span()))
    return found


def without(load: Workload, symbol: str, span: tuple[int, int]) -> tuple[bool, bool]:
    """Whether racecheck flags it, and whether preflight-run does."""
    text = load.edited.read_bytes()
    file = load.edited.with_name(f"{load.name}-{span[0]}{load.edited.suffix}")
    file.write_bytes(text[: span[0]] + b" " * (span[1] - span[0]) + text[span[1] :])
    file.chmod(0o755)
    report = watch(load.command(file), file.with_suffix(".json"))
    is_found = any(
        each["code"] in ("race", "barrier", "uninitialised")
        for each in report["findings"]
    )
    result = (is_flagged(load.command(file)), is_found)
    file.unlink()
    if result[0] != result[1]:
        own = [each for each in report["kernels"] if each["symbol"] == symbol]
        why = (
            report["findings"][0]["message"]
            if is_found
            else own and own[0]["thread_gap"]
        )
        number = len(
            BARRIER.findall(text, text.index(f".entry {symbol}(".encode()), span[1])
        )
        verdict = "only found" if is_found else "missed"
        print(
            f"{verdict}: {load.name}, barrier {number} of {symbol[:70]}: {why}",
            flush=True,
        )
    return result


def main() -> None:
    groups = sys.argv[2:] or ["ours", "triton", *CUB]
    with (
        tempfile.TemporaryDirectory() as folder,
        ThreadPoolExecutor(os.cpu_count()) as pool,
    ):
        os.environ.update(CUDA_CACHE_PATH=folder, CUDA_CACHE_MAXSIZE=str(1 << 31))
        built = pool.map(lambda group: workloads(Path(folder), group), groups)
        loads = [load for some in built for load in some]
        barriers = [each for some in pool.map(barriers_of, loads) for each in some]
        results = list(pool.map(lambda each: without(*each), barriers))
    print("kernels: barriers, flagged by racecheck, of those found, found besides")
    for load in loads:
        own = [result for each, result in zip(barriers, results) if each[0] is load]
        counts = (
            len(own),
            sum(flagged for flagged, _ in own),
            own.count((True, True)),
            own.count((False, True)),
        )
        print(f"{load.group} {load.name}:", *counts)


if __name__ == "__main__":
    main()
