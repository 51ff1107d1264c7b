# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Sourced by install-deps: what the tests of the MPI adapter need.

# need_mpi NAME PACKAGE...: each MPI has an environment, since mpi4py is built for one.
need_mpi() {
	local prefix=$DEPS/mpis/$1

	shift
	[[ ! -x $prefix/bin/mpiexec ]] || return 0
	say "installing $* from conda-forge under $prefix"
	micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$@" >/dev/null ||
		die "$* could not be installed"
}

need_build
if command -v micromamba >/dev/null; then
	need_packages gfortran
	need_mpi openmpi 'openmpi>=5' mpi4py
	# Its Fortran modules are in a format that came with GCC 15.
	need_mpi mpich 'mpich>=4' mpi4py "gfortran_impl_linux-$(uname -m | sed s/x86_//)>=15"
	# The Intel MPI Benchmarks come with Intel's runtime.
	[[ $(uname -m) != x86_64 ]] || need_peer intel impi_rt
else
	say "micromamba is not in PATH, so the tests of the MPI adapter will be skipped"
fi
