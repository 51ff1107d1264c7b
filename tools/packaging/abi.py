# SPDX-License-Identifier: MIT
"""Compares the library's interface and the module's with their baseline, or renews that.

Additions pass: functions, types, constants, and fields at the end of a struct that begins with its
size. Any other change is status 1.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import xml.etree.ElementTree as ET
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
# Without these the dump would hold the build's paths, and change with every line that moves.
PORTABLE = ["--no-corpus-path", "--no-comp-dir-path", "--no-show-locs", "--no-architecture",
            "--no-elf-needed", "--no-parameter-names", "--type-id-style", "hash"]
NOT_NUMBERS_OF_THE_ABI = re.compile(r"COLLCOMM_(VERSION_\w+|CONFIG_INIT)")


def run(*command: str | Path, source: str | None = None) -> str:
    return subprocess.run(command, input=source, check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def compile_with(header: Path, source: str, *flags: str | Path) -> str:
    return run(*shlex.split(os.environ.get("CC", "cc")), "-include", header, *flags, "-x", "c", "-",
               source=source)


def constants(header: Path, work: Path) -> dict[str, str]:
    """Macros leave nothing in debugging information, so a program prints their values."""
    text = compile_with(header, "", "-E", "-dD")
    names = re.findall(r"^(?:#define |\s+)(COLLCOMM_\w+)(?: \S|,)", text, re.MULTILINE)
    prints = "".join(f'printf("{name} %lld\\n", (long long)({name}));' for name in sorted(set(names))
                     if not NOT_NUMBERS_OF_THE_ABI.fullmatch(name))
    compile_with(header, f"#include <stdio.h>\nint main(void) {{ {prints} }}", "-o", work / "print")
    return parse_constants(run(work / "print"))


def parse_constants(text: str) -> dict[str, str]:
    return {name: value for name, value in map(str.split, text.splitlines())}


def library_of_types(header: Path, work: Path) -> Path:
    """Abigail sees only what a symbol leads to, so each type gets a variable."""
    types = re.findall(r"^(struct|enum) (\w+) \{", header.read_text(), re.MULTILINE)
    compile_with(header, "".join(f"{kind} {name} *{name};" for kind, name in types),
                 "-g", "-shared", "-fPIC", "-o", work / "uapi.so")
    return work / "uapi.so"


def dump(library: Path, header: Path) -> ET.Element:
    corpus = ET.fromstring(run("abidw", *PORTABLE, "--exported-interfaces-only", library))
    symbols = {symbol.get("name") for symbol in corpus.iter("elf-symbol")}
    exported = {node.get("name", ""): node for node in corpus.iterfind("abi-instr/*[@elf-symbol-id]")}
    if not symbols or symbols - exported.keys():
        sys.exit(f"{library} does not describe all of its symbols: build it with -g")
    keep_public(corpus, [exported[name] for name in sorted(exported)], header)
    return corpus


def keep_public(corpus: ET.Element, exported: list[ET.Element], header: Path) -> None:
    """Leaves one unit, with only the types that a user of the header can reach."""
    public = re.findall(r"^struct (\w+) \{", header.read_text(), re.MULTILINE)
    types: dict[str, ET.Element] = {}
    for node in corpus.iterfind("abi-instr/*[@id]"):
        if node.get("is-declaration-only") != "yes" or node.attrib["id"] not in types:
            types[node.attrib["id"]] = node
    reached: dict[str, ET.Element] = {}
    pending = list(exported)
    while pending:
        for part in pending.pop().iter():
            key = part.get("type-id", "")
            if key in reached or key not in types:
                continue
            node = types[key]
            if node.tag == "class-decl" and node.get("name") not in public:
                node = ET.Element(node.tag, {"name": node.attrib["name"], "is-struct": "yes",
                                             "is-declaration-only": "yes", "id": key})
            reached[key] = node
            pending.append(node)
    for unit in corpus.findall("abi-instr"):
        corpus.remove(unit)
    unit = ET.SubElement(corpus, "abi-instr", {"address-size": "64", "language": "LANG_C11"})
    unit.extend([reached[key] for key in sorted(reached)] + exported)


def drop_appended_fields(corpus: ET.Element, baseline: ET.Element) -> None:
    """Abigail's own rule for these would also hide other changes to the same struct."""
    old_sizes = {struct.get("name"): int(struct.attrib["size-in-bits"])
                 for struct in baseline.iterfind(".//class-decl[@size-in-bits]")
                 if struct.find("data-member[1]/var-decl[@name='size']") is not None}
    for struct in corpus.iterfind(".//class-decl[@size-in-bits]"):
        old_size = old_sizes.get(struct.get("name"))
        if old_size is None:
            continue
        for field in struct.findall("data-member"):
            if int(field.attrib["layout-offset-in-bits"]) >= old_size:
                struct.remove(field)
                struct.set("size-in-bits", str(old_size))


def write(corpus: ET.Element, path: Path) -> None:
    ET.indent(corpus, space=" ")
    # Abigail recognizes its files by the single quote in their first line.
    text = ET.tostring(corpus, encoding="unicode").replace('"', "'")
    path.write_text(text + "\n")


def types_hold(corpus: ET.Element, baseline: Path, work: Path) -> bool:
    drop_appended_fields(corpus, ET.parse(baseline).getroot())
    write(corpus, work / "new.xml")
    result = subprocess.run(["abidiff", "--no-default-suppression", "--no-added-syms", baseline,
                             work / "new.xml"], text=True, stdout=subprocess.PIPE, check=False)
    if result.returncode:
        print(result.stdout)
    return not result.returncode


def constants_hold(values: dict[str, str], baseline: Path) -> bool:
    changes = [f"{name} was {old}, and is {values.get(name, 'gone')}"
               for name, old in parse_constants(baseline.read_text()).items()
               if values.get(name) != old]
    for change in changes:
        print(change)
    return not changes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "baseline"])
    parser.add_argument("--library", type=Path, required=True, help="built with -g")
    parser.add_argument("--tree", type=Path, default=TOP, help="where its headers are")
    parser.add_argument("--baseline", type=Path, default=TOP / "tools/packaging/abi")
    args = parser.parse_args()
    api, uapi = args.tree / "lib/include/collcomm.h", args.tree / "uapi/linux/collcomm.h"
    status = 0

    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        for name, header, library in (("libcollcomm", api, args.library),
                                      ("uapi", uapi, library_of_types(uapi, work))):
            corpus, values = dump(library, header), constants(header, work)
            types_file, values_file = args.baseline / f"{name}.xml", args.baseline / f"{name}.values"
            if args.action == "baseline":
                write(corpus, types_file)
                values_file.write_text("".join(f"{key} {values[key]}\n" for key in values))
                print(f"{name}: the baseline is renewed")
            elif all([types_hold(corpus, types_file, work), constants_hold(values, values_file)]):
                print(f"{name}: compatible with the baseline")
            else:
                print(f"{name}: this would break programs that were built against the baseline")
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
