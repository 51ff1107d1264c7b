#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The PyTorch backend's tests, as installed in $TORCH_PYTHON. Arguments choose tests by name.

python=${TORCH_PYTHON:-${DEPS:-${BUILD:-build}/deps}/torch/bin/python}
if ! command -v "$python" >/dev/null; then
	printf 'TAP version 13\n1..1\nok 1 torch # SKIP there is no %s; run make check-torch\n' "$python"
	exit
fi
export OMP_NUM_THREADS=1 GLOO_SOCKET_IFNAME=lo COLLCOMM_INTERFACES=lo
unset PYTHONPATH
exec "$python" "$(dirname "$0")/main.py" "$@"
