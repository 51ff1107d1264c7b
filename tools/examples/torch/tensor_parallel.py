# SPDX-License-Identifier: MIT
"""Runs a transformer layer whose heads and hidden units are divided among the ranks.

torchrun --standalone --nproc-per-node 2 tensor_parallel.py [BACKEND]
"""

import sys

import torch
import torch.distributed as dist
from torch.nn import functional

HEADS = 12


class Layer:
    """Each block widens into this rank's share and narrows again, so it needs one AllReduce."""

    def __init__(self, group: dist.ProcessGroup | None = None, width: int = 768,
                 divided: bool = True) -> None:
        rank, size = (dist.get_rank(group), dist.get_world_size(group)) if divided else (0, 1)
        if HEADS % size:
            raise ValueError(f"{HEADS} heads do not divide among {size} ranks")
        generator = torch.Generator().manual_seed(0)

        def share(rows: int, columns: int, dim: int) -> torch.Tensor:
            whole = torch.randn(rows, columns, generator=generator).mul(columns**-0.5)
            return whole.chunk(size, dim)[rank].contiguous()

        self.group, self.divided, self.heads = group, divided, HEADS // size
        self.query_key_value = torch.cat([share(width, width, 0) for _ in range(3)])
        self.projection = share(width, width, 1)
        self.up = share(4 * width, width, 0)
        self.down = share(width, 4 * width, 1)
        self.tokens = torch.randn(8, width, generator=generator)

    def sum_over_ranks(self, partial: torch.Tensor) -> torch.Tensor:
        if self.divided:
            dist.all_reduce(partial, group=self.group)
        return partial

    def attend(self, tokens: torch.Tensor) -> torch.Tensor:
        mixed = functional.linear(tokens, self.query_key_value)
        query, key, value = mixed.view(len(tokens), 3, self.heads, -1).permute(1, 2, 0, 3)
        heads = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        return functional.linear(heads.transpose(0, 1).flatten(1), self.projection)

    def feed_forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return functional.linear(functional.gelu(functional.linear(tokens, self.up)), self.down)

    def step(self) -> torch.Tensor:
        tokens = self.tokens
        with torch.inference_mode():
            for block in self.attend, self.feed_forward:
                normal = functional.layer_norm(tokens, tokens.shape[-1:])
                tokens = tokens + self.sum_over_ranks(block(normal))
        return tokens


def main() -> None:
    dist.init_process_group(sys.argv[1] if len(sys.argv) > 1 else "collcomm")
    output = Layer().step()
    if dist.get_rank() == 0:
        difference = (output - Layer(divided=False).step()).abs().max()
        print(f"{dist.get_world_size()} ranks differ from one by at most {difference:.1e}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
