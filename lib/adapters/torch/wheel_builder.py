# SPDX-License-Identifier: MIT
"""What pip calls to build this folder (PEP 517). It needs no package, and so no network.

An extension must be compiled against the very PyTorch that will load it. So this does not have pip
fetch one into an isolated environment: it looks out of that, at the one being installed into.

Settings, given as `pip install -C NAME=VALUE`:
  build=DIRECTORY     keep the objects there, and use those of an earlier `make`
  library=installed   link to the collcomm that pkg-config finds, instead of building one in
"""

import base64
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOP = HERE.parent.parent.parent
PACKAGE = "collcomm_torch"
OLDEST_TORCH = (2, 14)
DESCRIBE_TORCH = """
import json, torch, torch.distributed
assert torch.distributed.is_available(), "this PyTorch was built without torch.distributed"
print(json.dumps([torch.__version__, torch.__path__[0], torch.compiled_with_cxx11_abi()]))
"""


@dataclass
class Torch:
    version: str
    directory: Path
    cxx11_abi: bool


def find_torch() -> Torch:
    # pip isolates a build with these variables.
    outside = {name: value for name, value in os.environ.items()
               if name not in ("PYTHONPATH", "PYTHONNOUSERSITE")}
    isolated = "pip-build-env-" in os.environ.get("PYTHONPATH", "")
    answer = subprocess.run([sys.executable, "-c", DESCRIBE_TORCH], capture_output=True, text=True,
                            env=outside if isolated else None, check=False)
    if answer.returncode:
        reason = answer.stderr.strip().rpartition("\n")[2]
        sys.exit(f"collcomm: {sys.executable} cannot use PyTorch ({reason}). Install torch first; "
                 "if it is installed, give pip --no-build-isolation.")
    version, directory, cxx11_abi = json.loads(answer.stdout.splitlines()[-1])
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_TORCH:
        sys.exit(f"collcomm: PyTorch is {version}; install {OLDEST_TORCH[0]}.{OLDEST_TORCH[1]} "
                 "or later.")
    return Torch(version, Path(directory), cxx11_abi)


def read_version() -> str:
    header = TOP / "lib/include/collcomm.h"
    if not header.exists():
        sys.exit("collcomm: this folder builds only inside a whole checkout; install it from one.")
    return ".".join(re.findall(r"#define COLLCOMM_VERSION_\w+ (\d+)", header.read_text()))


def compile_extension(torch: Torch, build: Path, installed: bool) -> bytes:
    # conda keeps PyTorch's headers in the environment's own directory.
    includes = [torch.directory / "include", Path(sysconfig.get_path("include"))]
    if not (includes[0] / "ATen").exists():
        includes.append(Path(sys.base_prefix) / "include")
    cppflags = [f"-isystem{directory}" for directory in includes]
    cppflags += [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.cxx11_abi)}",
                 # Another version in the same place then rebuilds a kept object.
                 f"-DCOLLCOMM_BUILT_FOR_TORCH={torch.version}"]
    ldflags = [f"-L{torch.directory / 'lib'}", "-lc10", "-ltorch_cpu", "-ltorch_python"]
    if installed and subprocess.run(["pkg-config", "--exists", "collcomm"], check=False).returncode:
        sys.exit("collcomm: pkg-config finds no collcomm; set PKG_CONFIG_PATH, or leave out "
                 "library=installed.")
    # The objects' lists of headers hold only if the directory is spelled as `make` spells it.
    build = build.relative_to(TOP) if build.is_relative_to(TOP) else build
    extension = build / "torch/_native.so"
    # pip does not pass a parent make's job server on.
    environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    made = subprocess.run(["make", "-C", TOP, f"-j{len(os.sched_getaffinity(0))}", f"BUILD={build}",
                           f"TORCH_CPPFLAGS={shlex.join(cppflags)}",
                           f"TORCH_LDFLAGS={shlex.join(ldflags)}",
                           f"TORCH_INSTALLED={'y' if installed else ''}", extension],
                          env=environment, check=False)
    if made.returncode:
        sys.exit("collcomm: the build failed. It needs make, gcc, g++ and OpenSSL's headers.")
    return (TOP / extension).read_bytes()


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def write_wheel(directory: Path, version: str, files: dict[str, bytes]) -> str:
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    tag = f"{python}-{python}{sys.abiflags}-{re.sub('[-.]', '_', sysconfig.get_platform())}"
    info = f"{PACKAGE}-{version}.dist-info"
    texts = {
        "METADATA": f"Metadata-Version: 2.1\nName: collcomm-torch\nVersion: {version}\n"
                    "Summary: collcomm as a backend of torch.distributed\nLicense: MIT\n"
                    "Requires-Dist: torch\n",
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: collcomm\nRoot-Is-Purelib: false\nTag: {tag}\n",
        "entry_points.txt": f"[torch.distributed.backends]\ncollcomm = {PACKAGE}:register\n",
    }
    files = files | {f"{info}/{name}": text.encode() for name, text in texts.items()}
    record = "".join(record_line(*file) for file in files.items()) + f"{info}/RECORD,,\n"
    files[f"{info}/RECORD"] = record.encode()
    wheel_name = f"{PACKAGE}-{version}-{tag}.whl"
    with zipfile.ZipFile(directory / wheel_name, "w") as wheel:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o100644 << 16
            wheel.writestr(member, content, zipfile.ZIP_DEFLATED)
    return wheel_name


def build_wheel(wheel_directory: str, config_settings: dict[str, str] | None = None,
                metadata_directory: str | None = None) -> str:
    settings = dict(config_settings or {})
    build, library = settings.pop("build", None), settings.pop("library", None)
    if settings or library not in (None, "installed") or (build and not os.path.isabs(build)):
        sys.exit("collcomm: the settings are build=ABSOLUTE_DIRECTORY and library=installed.")
    version, torch = read_version(), find_torch()
    files = {str(source.relative_to(HERE)): source.read_bytes()
             for source in sorted((HERE / PACKAGE).iterdir()) if source.is_file()}
    files[f"{PACKAGE}/torch_version.txt"] = torch.version.encode()
    if not build:
        # Debugging information would be most of the wheel, and much of the time.
        os.environ.setdefault("CFLAGS", "-O2")
    with tempfile.TemporaryDirectory() as scratch:
        files[f"{PACKAGE}/_native{sysconfig.get_config_var('EXT_SUFFIX')}"] = compile_extension(
            torch, Path(build or scratch), library == "installed")
    return write_wheel(Path(wheel_directory), version, files)


class UnsupportedOperation(Exception):
    """PEP 517's name for it."""


def build_sdist(sdist_directory: str, config_settings: dict[str, str] | None = None) -> str:
    raise UnsupportedOperation("collcomm: the source is the whole checkout; build a wheel from it")
