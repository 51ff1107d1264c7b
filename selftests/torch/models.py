# SPDX-License-Identifier: GPL-2.0
"""The examples, against Gloo."""

import torch
import torch.distributed as dist
from data_parallel import Training
from tensor_parallel import Layer
from torch.distributed.algorithms.ddp_comm_hooks import powerSGD_hook
from torch.nn.parallel import DistributedDataParallel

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


@ranks(2)
def low_rank_hooks_with_many_buckets_match_gloo(rank, size):
    def gradients(group, hook):
        torch.manual_seed(0)
        layers = torch.nn.Sequential(*[torch.nn.Linear(64, 64) for _ in range(6)])
        model = DistributedDataParallel(layers, process_group=group, bucket_cap_mb=0.01)
        model.register_comm_hook(powerSGD_hook.PowerSGDState(group, start_powerSGD_iter=2), hook)
        steps = []
        for step in range(8):
            torch.manual_seed(10 * step + rank)
            model.zero_grad()
            # The ranks take turns at being the slow one.
            model(torch.randn(2000 if step % size == rank else 4, 64)).square().mean().backward()
            steps.append([weight.grad.clone() for weight in model.parameters()])
        return steps

    # PyTorch's batched hook hands one matrix to a function that takes only batches, and so fails.
    orthogonalize = powerSGD_hook._orthogonalize
    powerSGD_hook._orthogonalize = lambda matrices, *rest: orthogonalize(
        matrices.view(-1, *matrices.shape[-2:]), *rest)
    gloo = dist.new_group(backend="gloo")
    for hook in powerSGD_hook.powerSGD_hook, powerSGD_hook.batched_powerSGD_hook:
        # Gloo keeps the order only if each bucket ends before the next begins.
        def serial_hook(state, bucket):
            (future := hook(state, bucket)).wait()
            return future

        same(gradients(None, hook), gradients(gloo, serial_hook))


@ranks(3)
def a_tensor_parallel_layer_matches_gloo(rank, size):
    output = Layer(width=96).step()
    torch.testing.assert_close(output, Layer(dist.new_group(backend="gloo"), width=96).step())
    torch.testing.assert_close(output, Layer(width=96, divided=False).step())
