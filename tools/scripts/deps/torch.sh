# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Sourced by install-deps: a compiler, and a PyTorch of our own to install the backend into.

need_build
need_packages g++
if [[ ! -x $DEPS/torch/bin/torchrun && -z ${TORCH_PYTHON:-} ]]; then
	command -v micromamba >/dev/null ||
		die "micromamba is not in PATH; install it, or set TORCH_PYTHON to a Python with PyTorch"
	say "installing pytorch-cpu from conda-forge under $DEPS/torch"
	micromamba create -q -y -p "$DEPS/torch" --override-channels -c conda-forge \
		'pytorch-cpu>=2.14' pip >/dev/null
fi
