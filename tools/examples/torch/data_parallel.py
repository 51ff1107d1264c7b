# SPDX-License-Identifier: MIT
"""Trains a small network with DistributedDataParallel. Only the backend's name is collcomm's.

torchrun --standalone --nproc-per-node 2 data_parallel.py [BACKEND]
"""

import sys

import torch
import torch.distributed as dist
from torch import nn


class Training:
    def __init__(self, group: dist.ProcessGroup | None = None, width: int = 1024) -> None:
        # Ranks start apart, and DistributedDataParallel gives all of them rank 0's weights.
        torch.manual_seed(dist.get_rank(group))
        network = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width),
                                nn.ReLU(), nn.Linear(width, 10))
        self.model = nn.parallel.DistributedDataParallel(network, process_group=group)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.05)
        self.inputs = torch.randn(32, width)
        self.labels = torch.randint(10, (32,))

    def step(self) -> torch.Tensor:
        self.optimizer.zero_grad()
        loss = nn.functional.cross_entropy(self.model(self.inputs), self.labels)
        torch.autograd.backward(loss)
        self.optimizer.step()
        return loss.detach()


def main() -> None:
    dist.init_process_group(sys.argv[1] if len(sys.argv) > 1 else "collcomm")
    training = Training()
    for step in range(5):
        loss = training.step()
        dist.all_reduce(loss)
        if dist.get_rank() == 0:
            print(f"step {step}: loss {loss.item() / dist.get_world_size():.4f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
