"""A lesson's questions, which are data: `questions.toml` has a table for each."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from tritonlab.layout import CourseError

QUESTIONS_FILE = "questions.toml"


@dataclass(frozen=True)
class Choice:
    text: str
    #: Shown once this choice is picked: why it is right, or where that thinking goes astray.
    explanation: str
    right: bool = False


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    choices: tuple[Choice, ...]


def read_questions(path: Path) -> list[Question]:
    try:
        questions = [
            Question(name, **{**table, "choices": tuple(Choice(**one) for one in table.get("choices", ()))})
            for name, table in tomllib.loads(path.read_text(encoding="utf-8-sig")).items()
        ]
    except (ValueError, TypeError) as error:
        raise CourseError(f"{path} is not a file of questions: {error}") from None
    for question in questions:
        if len(question.choices) < 2 or [one.right for one in question.choices if one.right] != [True]:
            raise CourseError(
                f"{path}: {question.id} needs two choices or more, and `right = true` on exactly one."
            )
    return questions
