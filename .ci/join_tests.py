#!/usr/bin/env python3
"""join_tests.py BUILD OUTPUT: copies BUILD's compile_commands.json to OUTPUT, with all Catch2 programs as one unit.

clang-tidy spends most of its time in the headers that every test includes, so it should see those once. The includes of
all programs come first. Then each goes into a namespace of its own, unless its files already open one.
"""

import json
import re
import shlex
import sys
from pathlib import Path

INCLUDE = re.compile(r'^#include ([<"])(.+?)[>"]', re.MULTILINE)
NAMED_NAMESPACE = re.compile(r"^namespace [\w:]+ \{", re.MULTILINE)
Command = dict[str, str]


def sources_of(command: Command) -> list[Path]:
    """The files of a unity build's unit."""
    return [Path(name) for _, name in INCLUDE.findall(Path(command["file"]).read_text())]


def is_test(command: Command) -> bool:
    return "/Unity/" in command["file"] and any("TEST_CASE" in source.read_text() for source in sources_of(command))


def includes_of(source: Path) -> list[str]:
    def spell(opening: str, name: str) -> str:
        beside = source.parent / name
        return f'#include "{beside}"' if opening == '"' and beside.exists() else f"#include <{name}>"

    return [spell(opening, name) for opening, name in INCLUDE.findall(source.read_text())]


def join(tests: list[Command], unit: Path) -> Command:
    programs = [sources_of(test) for test in tests]
    lines = list(dict.fromkeys(line for sources in programs for source in sources for line in includes_of(source)))
    for number, sources in enumerate(programs):
        files = [f'#include "{source}"' for source in sources]
        has_namespace = all(NAMED_NAMESPACE.search(source.read_text()) for source in sources)
        lines += files if has_namespace else [f"namespace program_{number} {{", *files, "}"]
    unit.write_text("\n".join(lines) + "\n")

    compiler = shlex.split(tests[0]["command"])[0]
    commands = [re.sub(r" -o .*", "", test["command"]).replace("-isystem ", "-isystem") for test in tests]
    flags = dict.fromkeys(flag for command in commands for flag in shlex.split(command)[1:])
    return {
        "directory": str(unit.parent),
        "file": str(unit),
        "command": shlex.join([compiler, *flags, "-c", str(unit)]),
    }


def main(build: Path, output: Path) -> None:
    commands: list[Command] = json.loads((build / "compile_commands.json").read_text())
    output.mkdir(exist_ok=True)
    joined = join([command for command in commands if is_test(command)], output / "tests.cpp")
    others = [command for command in commands if not is_test(command)]
    (output / "compile_commands.json").write_text(json.dumps([joined, *others]))


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
