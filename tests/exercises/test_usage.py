from tritonlab.answers.notebooks import Cell
from tritonlab.exercises.usage import exercises_in


def test_every_call_on_a_line_counts_but_no_comment_and_no_check_of_ones_own_function():
    code = 'check("a"); hint("b")  # check("c")\ncheck("mine", against=g, inputs=make)\ncheck("a")'
    assert exercises_in([Cell(code, True), Cell('check("d")', False)]) == ["a", "b"]
