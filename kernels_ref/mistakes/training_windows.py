from collections.abc import Callable

from tritonlab.exercises.model import Mistake


def _windows(tokens: list[int], starts: list[int], length: int, shift: int = 0) -> list[list[int]]:
    return [[tokens[(start + shift + i) % len(tokens)] for i in range(length)] for start in starts]


def _shifted_by(shift: Callable[[int], int]) -> Callable[..., tuple[list[list[int]], ...]]:
    return lambda tokens, starts, context: (
        _windows(tokens, starts, context),
        _windows(tokens, starts, context, shift(context)),
    )


def _rotated(tokens: list[int], starts: list[int], context: int) -> tuple[list[list[int]], ...]:
    inputs = _windows(tokens, starts, context)
    return inputs, [row[1:] + row[:1] for row in inputs]


def _two_slices(tokens: list[int], starts: list[int], context: int) -> tuple[list[list[int]], ...]:
    return tuple([tokens[start + shift :][:context] for start in starts] for shift in (0, 1))


def _one_slice(tokens: list[int], starts: list[int], context: int) -> tuple[list[list[int]], ...]:
    inputs, targets = _two_slices(tokens, starts, context)
    return [row[: len(later)] for row, later in zip(inputs, targets, strict=True)], targets


def _in_pairs(tokens: list[int], starts: list[int], context: int) -> list[tuple[list[int], list[int]]]:
    return [(window[:-1], window[1:]) for window in _windows(tokens, starts, context + 1)]


MISTAKES = (
    Mistake(
        "That is a pair for each start. Return one pair: all the inputs, and all the targets.", _in_pairs
    ),
    Mistake(
        "The targets are the inputs, so the model would learn to copy. Each target is one place further on.",
        _shifted_by(lambda context: 0),
    ),
    Mistake(
        "The targets are the next window. Each is only one place after its own input.",
        _shifted_by(lambda context: context),
    ),
    Mistake(
        "The last target went back to the start of the window. It is the next token of the text.", _rotated
    ),
    *(
        Mistake(
            "A slice stops at the end of the text. Carry on from its beginning, with `% len(tokens)`.", result
        )
        for result in (_two_slices, _one_slice)
    ),
    *(
        Mistake(
            "Two copies of the text are not enough: a window may go round many times. Use `% len(tokens)`.",
            lambda tokens, starts, context, result=result: result(2 * tokens, starts, context),
        )
        for result in (_two_slices, _one_slice)
    ),
    Mistake(
        "An index ran off the end of the text. Carry on from its beginning, with `% len(tokens)`.",
        raises=IndexError,
    ),
)
