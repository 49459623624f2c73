#!/usr/bin/env python3
"""join_units.py BUILD OUTPUT: copies BUILD's compile_commands.json to OUTPUT, with most units joined into two.

clang-tidy spends most of its time in the headers that every unit includes. So the Catch2 programs become one unit and
the other targets another. All their includes come first. Then each target goes into a namespace of its own, unless its
files already open one.
"""

import json
import re
import shlex
import sys
from pathlib import Path

INCLUDE = re.compile(r'^#include ([<"])(.+?)[>"]', re.MULTILINE)
NAMED_NAMESPACE = re.compile(r"^namespace [\w:]+ \{", re.MULTILINE)
NEEDS_ITS_OWN_UNIT = re.compile(r"^(#define|extern|template class|void\* operator new)", re.MULTILINE)
Command = dict[str, str]


def sources_of(command: Command) -> list[Path]:
    """The files of a unity build's unit."""
    return [Path(name) for _, name in INCLUDE.findall(Path(command["file"]).read_text())]


def group_of(command: Command) -> str | None:
    if "/Unity/" not in command["file"]:
        return None
    text = "".join(source.read_text() for source in sources_of(command))
    if NEEDS_ITS_OWN_UNIT.search(text):
        return None
    return "tests" if "TEST_CASE" in text else "programs"


def includes_of(source: Path) -> list[str]:
    def spell(opening: str, name: str) -> str:
        beside = source.parent / name
        return f'#include "{beside}"' if opening == '"' and beside.exists() else f"#include <{name}>"

    return [spell(opening, name) for opening, name in INCLUDE.findall(source.read_text())]


def joined_text(targets: list[list[Path]]) -> str:
    lines = list(dict.fromkeys(line for sources in targets for source in sources for line in includes_of(source)))
    for number, sources in enumerate(targets):
        files = [f"#define main main_{number}", *(f'#include "{source}"' for source in sources), "#undef main"]
        has_namespace = all(NAMED_NAMESPACE.search(source.read_text()) for source in sources)
        lines += files if has_namespace else [f"namespace target_{number} {{", *files, "}"]
    return "\n".join(lines) + "\n"


def join(commands: list[Command], unit: Path) -> Command:
    unit.write_text(joined_text([sources_of(command) for command in commands]))
    lines = [re.sub(r" -o .*", "", command["command"]).replace("-isystem ", "-isystem") for command in commands]
    words = dict.fromkeys(word for line in lines for word in shlex.split(line))
    # A renamed main may not end without a return. The builds check that warning.
    command = shlex.join([*words, "-Wno-return-type", "-c", str(unit)])
    return {"directory": str(unit.parent), "file": str(unit), "command": command}


def main(build: Path, output: Path) -> None:
    groups: dict[str | None, list[Command]] = {}
    for command in json.loads((build / "compile_commands.json").read_text()):
        groups.setdefault(group_of(command), []).append(command)
    output.mkdir(exist_ok=True)
    apart = groups.pop(None, [])
    joined = [join(commands, output / f"{name}.cpp") for name, commands in groups.items()]
    (output / "compile_commands.json").write_text(json.dumps(joined + apart))


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
