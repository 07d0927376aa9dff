"""Questions and hints, which keep their answers back until the student asks."""

from collections.abc import Sequence

from tritonlab.exercises.questions import Choice, Question
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.explorer import Buttons, Explorer

NO_HINTS = "This exercise is part of the exam, which has no hints. You can still use `check` and `show`."


def question_view(question: Question) -> Explorer:
    def draw(choice: Choice | None) -> str:
        if choice is None:
            return markup.paragraph("Pick an answer to see the explanation.", soft=True)
        lead = "✓ Right." if choice.right else "✗ Not quite."
        return markup.note(lead, choice.explanation, "good" if choice.right else "warn")

    return Explorer(
        draw,
        intro=markup.paragraph(question.text, lead="Question."),
        choice=Buttons("", question.choices, text=lambda choice: choice.text, stacked=True),
    )


def hints_html(hints: Sequence[str]) -> str:
    """Each hint is folded inside the one before it."""
    html = ""
    for number in range(len(hints), 0, -1):
        text = markup.note("", hints[number - 1])
        html = f"<details><summary>Hint {number} of {len(hints)}</summary>{text}{html}</details>"
    return html or markup.paragraph(NO_HINTS)
