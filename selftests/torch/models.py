# SPDX-License-Identifier: GPL-2.0
"""The examples, against Gloo."""

import torch
import torch.distributed as dist
from data_parallel import Training
from tensor_parallel import Layer
from torch.distributed.algorithms.ddp_comm_hooks import powerSGD_hook

from harness import ranks, same


def train(group, hook=None):
    training = Training(group, width=96)
    if hook:
        training.model.register_comm_hook(*hook(group))
    losses = [training.step() for _ in range(5)]
    assert losses[-1] < losses[0]
    return losses, [weight.detach() for weight in training.model.parameters()]


@ranks(2)
def data_parallel_training_matches_gloo(rank, size):
    same(train(None), train(dist.new_group(backend="gloo")))


@ranks(2)
def a_hook_that_chains_collectives_matches_gloo(rank, size):
    def low_rank(group):
        state = powerSGD_hook.PowerSGDState(group, start_powerSGD_iter=2)
        return state, powerSGD_hook.powerSGD_hook

    same(train(None, low_rank), train(dist.new_group(backend="gloo"), low_rank))


@ranks(3)
def a_tensor_parallel_layer_matches_gloo(rank, size):
    output = Layer(width=96).step()
    torch.testing.assert_close(output, Layer(dist.new_group(backend="gloo"), width=96).step())
    torch.testing.assert_close(output, Layer(width=96, divided=False).step())
