#!/usr/bin/env python3
"""Shows that the checks can fail: breaks the library, one mutant at a time, in a copy of the tree.

Exits with 0 only if each mutant in mutants/*.toml applies, compiles, and is caught by the check that it names.
Needs Python 3.11, Ninja, and whatever the tests need to build. CXX chooses the compiler. A mutant has
  file:  a header under include/tenure/, or a path from the root that starts with examples/
  edits: pairs of old and new text, applied in order; each old text must occur exactly once
  check: the program that must fail, and its arguments
"""

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import tomllib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
HEADERS = Path("include/tenure")
CHECK_SECONDS = 900
OVERRUN_EXIT_CODE = 70


class MutationError(Exception):
    """The run proves nothing, for the reason given."""


@dataclass(frozen=True)
class Mutant:
    name: str
    file: str
    edits: list[list[str]]
    check: list[str]

    @property
    def path(self) -> Path:
        return Path(self.file) if self.file.startswith("examples/") else HEADERS / self.file

    def apply(self, text: str) -> str:
        for old, new in self.edits:
            if (count := text.count(old)) != 1:
                raise MutationError(f"{self.name}: {self.file} has {count} matches, not one, for: {old}")
            text = text.replace(old, new)
        return text


class Tree:
    """A copy of the sources, and its build folder."""

    def __init__(self, folder: Path) -> None:
        self.source = folder / "source"
        self.build = self.source / "build"
        self.faults: dict[tuple[str, ...], str | None] = {}
        self.source.mkdir(parents=True)
        shutil.copy(ROOT / "CMakeLists.txt", self.source)
        for part in ROOT.iterdir():
            if part.is_dir() and not part.name.startswith(".") and not (part / "CMakeCache.txt").exists():
                shutil.copytree(part, self.source / part.name)
        options = ["-DTENURE_BUILD_BENCHMARKS=OFF", "-DCMAKE_UNITY_BUILD=OFF"]  # A mutant then recompiles little.
        options.append(f"-DCMAKE_CXX_FLAGS=-g1 {os.environ.get('CXXFLAGS', '')}")
        cmake("-S", str(self.source), "-B", str(self.build), "-G", "Ninja", *options)

    def failure(self, check: list[str]) -> str | None:
        """Builds and runs a check. Returns what it reports as failed, or None if it passes."""
        program, *arguments = check
        cmake("--build", str(self.build), "--parallel", "1", "--target", program)
        if not program.startswith("simulate"):  # A Catch2 program, to which a comma would separate two names.
            arguments = [name.replace(",", "\\,") for name in arguments]
            if "starvation" not in program:  # Cut short, those tests would wait for ever for a thread to end on.
                arguments.append("--abort")
        done = run([str(self.build / "bin" / program), *arguments], CHECK_SECONDS)
        if done.returncode == 0 and "No test" not in done.stdout:
            return None
        lines = [line.strip() for line in done.stdout.splitlines()]
        for line, following in zip(lines, [*lines[1:], ""], strict=False):
            if "FAILED:" in line:
                return line.partition("FAILED:")[2].strip() or following
        if done.returncode == OVERRUN_EXIT_CODE:
            return "the work overran, which ended the program"
        raise MutationError(f"{' '.join(check)} neither passed nor reported a failure:\n{done.stdout[-2000:]}")

    def try_sound(self, check: list[str]) -> None:
        """Notes why a check fails without any mutant, or None if it passes."""
        if tuple(check) in self.faults:
            return
        try:
            self.faults[tuple(check)] = self.failure(check)
        except (MutationError, subprocess.TimeoutExpired) as error:
            self.faults[tuple(check)] = str(error)

    def catch(self, mutant: Mutant) -> str | None:
        if (fault := self.faults[tuple(mutant.check)]) is not None:
            raise MutationError(f"{' '.join(mutant.check)} does not pass without the mutant: {fault}")
        # Most units that include a header hold none of its code. They are compiled too only if that is needed.
        with contextlib.suppress(MutationError), self.mutated(mutant, whole=False):
            if (failure := self.failure(mutant.check)) is not None:
                return failure
        with self.mutated(mutant, whole=True):
            return self.failure(mutant.check)

    @contextlib.contextmanager
    def mutated(self, mutant: Mutant, *, whole: bool) -> Iterator[None]:
        """Applies a mutant. Unless `whole`, only the objects whose line tables name its file are out of date."""
        file = self.source / mutant.path
        sound, times = file.read_text(), (file.stat().st_atime_ns, file.stat().st_mtime_ns)
        objects = [] if whole else [each for each in self.build.rglob("*.o") if file.name.encode() in each.read_bytes()]
        file.write_text(mutant.apply(sound))
        if not whole:
            os.utime(file, ns=times)
        for each in objects:
            each.rename(each.with_suffix(".sound"))
        try:
            yield
        finally:
            file.write_text(sound)
            if not whole:
                os.utime(file, ns=times)
            for each in objects:
                each.with_suffix(".sound").rename(each)
            for linked in [*self.build.rglob("*.a"), *self.build.glob("bin/*")]:
                linked.unlink()


def run(command: list[str], seconds: int | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", timeout=seconds, check=False
    )


def cmake(*arguments: str) -> None:
    done = run(["cmake", *arguments])
    if done.returncode != 0:
        raise MutationError(f"cmake {' '.join(arguments)} failed:\n{done.stdout[-4000:]}")


def select(words: list[str]) -> list[Mutant]:
    table = tomllib.loads("\n".join(part.read_text() for part in sorted(HERE.glob("mutants/*.toml"))))
    mutants = [Mutant(name=name, **fields) for name, fields in table.items()]
    for word in words:
        if not any(word in mutant.name for mutant in mutants):
            raise MutationError(f"no mutant's name contains {word!r}; --list shows them")
    return [mutant for mutant in mutants if not words or any(word in mutant.name for word in words)]


def judge(tree: Tree, mutant: Mutant) -> bool:
    """Whether its check passes without it and fails with it. Prints which."""
    began = time.monotonic()
    try:
        failure = tree.catch(mutant)
        verdict, detail = ("SURVIVED", " ".join(mutant.check)) if failure is None else ("caught", failure)
    except (MutationError, subprocess.TimeoutExpired) as error:
        verdict, detail = "ERROR", str(error)
    print(f"{verdict:9}{mutant.name:51}{time.monotonic() - began:4.0f} s  {detail}", flush=True)
    return verdict == "caught"


def count_caught(mutants: list[Mutant], jobs: int) -> int:
    """Each job has a tree, and takes all mutants of one program at a time, so that few trees must build it."""
    by_program: dict[str, list[Mutant]] = {}
    for mutant in sorted(mutants, key=lambda mutant: mutant.file):
        by_program.setdefault(mutant.check[0], []).append(mutant)
    with tempfile.TemporaryDirectory(prefix="tenure-mutation-") as folder, ThreadPoolExecutor(jobs) as pool:
        trees: dict[int, Tree] = {}

        def count(group: list[Mutant]) -> int:
            job = threading.get_ident()
            if job not in trees:
                trees[job] = Tree(Path(folder) / str(job))
            for mutant in group:
                trees[job].try_sound(mutant.check)
            return sum(judge(trees[job], mutant) for mutant in group)

        return sum(pool.map(count, sorted(by_program.values(), key=len, reverse=True)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="WORD", help="only the mutants whose names contain one of these")
    parser.add_argument("--list", action="store_true", help="name the mutants and see that they apply; build nothing")
    parser.add_argument(
        "--jobs", type=int, default=(os.cpu_count() or 1) + 1, help="how many at once; many checks wait for timers"
    )
    options = parser.parse_args()
    try:
        mutants = select(options.words)
        for mutant in mutants:
            mutant.apply((ROOT / mutant.path).read_text())
        if options.list:
            print("\n".join(f"{mutant.name:51}{' '.join(mutant.check)}" for mutant in mutants))
            return 0
        caught = count_caught(mutants, options.jobs)
    except (MutationError, OSError, subprocess.TimeoutExpired) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(f"{caught} of {len(mutants)} mutants caught")
    return 0 if caught == len(mutants) else 1


if __name__ == "__main__":
    sys.exit(main())
