from tritonlab.exercises.model import Case, Exercise

#: A program's number, and "load", "store" or "atomic".
Turn = tuple[int, str]
_OPERATIONS = {"L": "load", "S": "store", "A": "atomic"}


def turns_of(text: str) -> list[Turn]:
    """`"L0 S0 A1"`: program 0 loads, program 0 stores, program 1 adds atomically."""
    return [(int(word[1:]), _OPERATIONS[word[0]]) for word in text.split()]


replay_turns = Exercise(
    id="replay_turns",
    parameters=("start", "amounts", "turns"),
    title="Be the memory",
    is_kernel=False,
    cases=(
        Case("one after another", 10, [3, 4], turns_of("L0 S0 L1 S1")),
        Case("one after another", 0, [5], turns_of("L0 S0 L0 S0")),
        Case("lost updates", 10, [3, 4], turns_of("L0 L1 S0 S1")),
        Case("lost updates", 0, [1, 10, 100], turns_of("L0 L1 S1 L2 S2 S0")),
        Case("lost updates", 7, [1, 10, 100], turns_of("L2 L0 S0 L1 S2 S1")),
        Case("atomics", 10, [3, 4], turns_of("A1 A0")),
        Case("atomics", 10, [3, 4, -20], turns_of("L0 A1 A2 S0 A1")),
    ),
    hints=(
        "Keep the total in one variable, and the registers in a dictionary from program to value.",
        "A load changes a register and not the total. A store looks at the register, and never at the total.",
        "Append the total after every turn, loads included.",
    ),
)
