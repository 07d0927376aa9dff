"""What there is to solve: a package for each lesson, with a module for each exercise."""

from tritonlab.exercises.catalogue import all_exercises, find_exercise, find_question, lessons

__all__ = ["all_exercises", "find_exercise", "find_question", "lessons"]
