"""Lesson 12's widgets: one row forward and back again, and a sum over rows in two launches."""

from tritonlab.widgets.lesson_12_backward.partials import partials_widget
from tritonlab.widgets.lesson_12_backward.passes import flow_widget

__all__ = ["flow_widget", "partials_widget"]
