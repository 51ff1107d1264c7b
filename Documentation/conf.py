# SPDX-License-Identifier: MIT
"""Sphinx's settings. `make docs` sets KSRC to where the kernel's kernel-doc is."""

import os
import subprocess
from pathlib import Path
from typing import Any

project = "collcomm"
author = copyright = "The collcomm authors"
highlight_language = "none"

TOP = Path(__file__).parents[1]
HEADERS = {"api": "lib/include/collcomm.h", "module-abi": "uapi/linux/collcomm.h"}


def add_api_reference(_app: Any, page: str, source: list[str]) -> None:
    if page in HEADERS:
        source[0] += "\n" + subprocess.run(
            ["perl", f"{os.environ['KSRC']}/scripts/kernel-doc", "-rst", "-sphinx-version", "3.1",
             str(TOP / HEADERS[page])], check=True, text=True, stdout=subprocess.PIPE).stdout


def setup(app: Any) -> None:
    app.connect("source-read", add_api_reference)
