"""Lesson 09's widgets: a warp's shuffles, a block's sum a tick at a time, and scratch that is used twice."""

from tritonlab.widgets.lesson_09_cuda_warps.block import block_widget, reuse_widget
from tritonlab.widgets.lesson_09_cuda_warps.shuffles import shuffle_widget

__all__ = ["block_widget", "reuse_widget", "shuffle_widget"]
