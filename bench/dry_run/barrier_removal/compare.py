"""compare.py PREFLIGHT_RUN [GROUP...]: takes each barrier out of real kernels in turn.

It counts how many of the removals that compute-sanitizer's racecheck flags are also
found by preflight-run. The programs carry only PTX, which is edited in place.
"""

import json
import os
import re
import shutil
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


@dataclass
class Barrier:
    load: Workload
    symbol: str
    number: int  # in its kernel
    start: int  # in its file
    end: int


def end_of_body(text: bytearray, start: int) -> int:
    depth = 1
    for brace in re.compile(rb"[{}]").finditer(text, start):
        depth += 1 if brace[0] == b"{" else -1
        if depth == 0:
            return brace.start()
    raise ValueError("a kernel has no end")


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
        copies = [shutil.copy(program, work / name) for name in names]
        return [Workload(group, n, Path(c), [], [n]) for n, c in zip(names, copies)]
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
    options = ["--timeout", "25", "--json", str(report)]
    subprocess.run(
        [sys.argv[1], *options, "--", *command], capture_output=True, check=False
    )
    return json.loads(report.read_text())


def is_flagged(command: list[str]) -> bool:
    racecheck = ["timeout", "25", "compute-sanitizer", "--tool", "racecheck"]
    run = subprocess.run([*racecheck, *command], capture_output=True, check=False)
    return b"Race reported" in run.stdout


def barriers_of(load: Workload) -> list[Barrier]:
    """Those of the kernels that it launches. As it is, it must have no finding."""
    report = watch(
        load.command(load.edited), load.edited.with_name(load.name + ".json")
    )
    if report["findings"] or report["exit_status"] != 0:
        sys.exit(f"{load.name} is not clean as it is: {report['findings']}")
    if is_flagged(load.command(load.edited)):
        print(f"racecheck flags {load.name} as it is, so it is left out")
        return []
    # The driver compiles all of a file's kernels, and so the others are emptied.
    symbols = [kernel["symbol"].encode() for kernel in report["kernels"]]
    text = bytearray(load.edited.read_bytes())
    found = []
    for entry in re.finditer(rb"\.entry (\w+)\([^{]*\{", bytes(text)):
        start, end = entry.end(), end_of_body(text, entry.end())
        if entry[1] not in symbols:
            text[start:end] = b"ret;".ljust(end - start)
        for number, match in enumerate(BARRIER.finditer(bytes(text), start, end), 1):
            found.append(Barrier(load, entry[1].decode(), number, *match.span()))
    load.edited.write_bytes(text)
    return found


def without(barrier: Barrier) -> tuple[bool, bool]:
    """Whether racecheck flags it, and whether preflight-run does."""
    load, symbol = barrier.load, barrier.symbol
    text = load.edited.read_bytes()
    file = load.edited.with_name(f"{load.name}-{barrier.start}{load.edited.suffix}")
    file.write_bytes(
        text[: barrier.start]
        + b" " * (barrier.end - barrier.start)
        + text[barrier.end :]
    )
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
        verdict = "only found" if is_found else "missed"
        print(
            f"{verdict}: {load.name}, barrier {barrier.number} of {symbol[:70]}: {why}",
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
        results = list(pool.map(without, barriers))
    print("kernels: barriers, flagged by racecheck, of those found, found besides")
    for load in loads:
        own = [result for each, result in zip(barriers, results) if each.load is load]
        counts = (
            len(own),
            sum(flagged for flagged, _ in own),
            own.count((True, True)),
            own.count((False, True)),
        )
        print(f"{load.group} {load.name}:", *counts)


if __name__ == "__main__":
    main()
