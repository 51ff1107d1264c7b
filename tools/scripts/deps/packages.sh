# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Sourced by install-deps: what builds and checks the packages, and what tests an installed copy.

need_build
need_packages abigail-tools cmake git man-db pkg-config python3 zsh
# These do not work from where they would be unpacked.
if is_root; then
	need_packages build-essential debhelper dh-dkms dkms lintian
else
	say "not root, so Debian packages can be built only if debhelper and dh-dkms are installed"
fi
