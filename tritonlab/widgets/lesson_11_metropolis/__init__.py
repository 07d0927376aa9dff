"""Lesson 11's widgets: single proposals, the step size, normals from uniforms, and shared streams."""

from tritonlab.widgets.lesson_11_metropolis.chains import show_chains, step_size_widget
from tritonlab.widgets.lesson_11_metropolis.proposals import proposals_widget
from tritonlab.widgets.lesson_11_metropolis.random_numbers import normals_widget, streams_widget

__all__ = ["normals_widget", "proposals_widget", "show_chains", "step_size_widget", "streams_widget"]
