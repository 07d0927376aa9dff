from collections.abc import Callable

import torch

from tritonlab.exercises.inputs import Tensor, distinct_integers, exactly, whole_numbers
from tritonlab.exercises.limits import LONG, MATRICES, WIDE
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake, Tier


def _at_positions(position_of: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    """`position_of(row, b, t, p)`, for the rows of a [b, t] batch and a table of p positions."""

    def result(token_table: torch.Tensor, position_table: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        rows = torch.arange(tokens.numel()).view(tokens.shape)
        return token_table[tokens] + position_table[position_of(rows, *tokens.shape, len(position_table))]

    return result


def lookup(
    group: str, batch: tuple[int, int], d: int, dtype: torch.dtype = torch.float32, *,
    alphabet: int = 11, spare_positions: int = 0, tier: Tier = "always",
) -> Case:  # fmt: skip
    tokens = Tensor(batch, torch.int64, whole_numbers(0, alphabet - 1))
    tables = Tensor((alphabet, d), dtype), Tensor((batch[1] + spare_positions, d), dtype)
    return Case(group, *tables, tokens, tier=tier)


embed_tokens = Exercise(
    id="embed_tokens",
    parameters=("token_table", "position_table", "tokens"),
    title="Look up the rows",
    spec=lambda token_table, position_table, tokens: token_table[tokens] + position_table[: tokens.shape[1]],
    cases=(
        Case(
            "one window",
            Tensor((5, 3), values=distinct_integers),
            Tensor((3, 3), values=distinct_integers),
            Tensor((1, 3), torch.int64, exactly([4, 0, 4])),
        ),
        lookup("one window", (1, 7), 37),
        lookup("several windows", (2, 3), 3, spare_positions=4),
        lookup("several windows", (5, 3), 37),
        lookup("several windows", (3, 1), 37, spare_positions=2),
        lookup("several windows", (33, 255), 384, torch.bfloat16, alphabet=5003, tier="gpu"),
        lookup("wide rows and 16 bits", (3, 5), 37, torch.float16, alphabet=301),
        lookup("wide rows and 16 bits", (2, 3), 4099, torch.bfloat16, alphabet=5),
    ),
    bounds=Bounds(
        MATRICES,
        *(
            lookup("several windows", batch, d)
            for batch, d in [((LONG, 2), 3), ((2, LONG), 3), ((LONG, 1), WIDE)]
        ),
        lookup("several windows", (3, 5), 3, alphabet=LONG).drawn_whole(),
    ),
    hints=(
        "`row` counts tokens through the whole batch, so this program's token is `tl.load(tokens_ptr + row)`. "
        "It is a scalar, and needs no mask.",
        "Every window has `t` tokens, so the position is `row % t`. In each matrix, row `r` starts at `r * d`.",
        "Load `token_table_ptr + token * d + columns` and the same for the position, both with the mask "
        "`columns < d`. Store their sum at `out_ptr + row * d + columns`.",
    ),
    mistakes=(
        Mistake(
            "The position's row is missing from the sum.",
            lambda token_table, position_table, tokens: token_table[tokens],
        ),
        Mistake(
            "Every token got position 0. Move along the position table by `position * d`.",
            _at_positions(lambda row, b, t, p: 0 * row),
        ),
        Mistake(
            "`row // t` says which window a token is in. Its position in that window is `row % t`.",
            _at_positions(lambda row, b, t, p: row // t),
        ),
        Mistake(
            "The positions run on from one window into the next. Each window starts again at 0: use `row % t`.",
            _at_positions(lambda row, b, t, p: row % p),
        ),
        Mistake(
            "The token table is read at the program's own row. Load the token, and read the row that it names.",
            lambda token_table, position_table, tokens: (
                token_table[: tokens.numel()].view(*tokens.shape, -1) + position_table[: tokens.shape[1]]
            ),
        ),
        Mistake(
            "The token is used as an offset, but it counts rows. A row is `d` elements long.",
            lambda token_table, position_table, tokens: (
                token_table.flatten().unfold(0, token_table.shape[1], 1)[tokens]
                + position_table[: tokens.shape[1]]
            ),
        ),
    ),
)
