"""`grouped_matmul` judges an order without making one, and must agree with `grouped_order`, which makes it."""

import itertools
from types import SimpleNamespace

import pytest
import torch

from kernels_ref.grouped_order import grouped_order
from kernels_ref.mistakes.grouped_order import MISTAKES
from tritonlab.exercises.lesson_15_fast_matmul import grouped_matmul
from tritonlab.exercises.model import FaultError


def test_a_kernels_order_is_judged_and_named_as_a_list_would_be(monkeypatch):
    def require(tiles, group_m):
        launched = [(tile, SimpleNamespace(site=None)) for tile in tiles]
        monkeypatch.setattr(grouped_matmul, "_tiles_as_launched", lambda *_: launched)
        grouped_matmul.require_grouped_order(None, torch.empty(1, 1), torch.empty(1, 1), group_m)

    named = set()
    for grid in itertools.product(range(1, 7), repeat=3):
        require(right := grouped_order(*grid), grid[2])
        orders = {tuple(mistake.result(*grid)): mistake.explanation for mistake in reversed(MISTAKES)}
        for tiles, explanation in orders.items():
            if set(tiles) == set(right) and list(tiles) != right:
                with pytest.raises(FaultError) as raised:
                    require(tiles, grid[2])
                pid = next(pid for pid, tile in enumerate(tiles) if tile != right[pid])
                told = f"program {pid} computes tile {tiles[pid]}, and should compute {right[pid]}. {explanation}"
                assert raised.value.explanation.endswith(told)
                named.add(explanation)
    assert len(named) == 4
