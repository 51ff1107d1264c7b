# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Sourced by install-deps: a compiler, and a PyTorch of our own to install the backend into.

need_build
need_packages g++
if [[ -x $DEPS/torch/bin/torchrun || -n ${TORCH_PYTHON:-} ]]; then
	:
elif ! command -v micromamba >/dev/null; then
	say "micromamba is not in PATH and TORCH_PYTHON is not set, so PyTorch is left out"
else
	say "installing pytorch-cpu from conda-forge under $DEPS/torch"
	micromamba create -q -y -p "$DEPS/torch" --override-channels -c conda-forge \
		'pytorch-cpu>=2.14' pip >/dev/null
fi
