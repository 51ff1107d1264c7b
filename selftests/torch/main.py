# SPDX-License-Identifier: GPL-2.0
import sys

# Imported once here, so that no rank has to.
import collcomm_torch
import torch._dynamo

import harness

sys.path.insert(0, str(harness.TOP / "tools/examples/torch"))
import collectives, reductions, asynchrony, messages, failures, extras, models, launching
import ordering, standing, lazy_views, restarts, credentials

harness.run_tests(sys.argv[1:])
