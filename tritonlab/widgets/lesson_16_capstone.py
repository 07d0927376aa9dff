"""Lesson 16's widgets: a map of the model, AdamW on one weight, and what a loss curve can hide."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np
import torch

from tritonlab.capstone.comparison import Comparison, train_both
from tritonlab.capstone.model import shapes
from tritonlab.capstone.planted_bugs import BUGS, QUICK
from tritonlab.capstone.sizes import LARGE, SMALL, Size
from tritonlab.capstone.stand_ins import STAND_INS
from tritonlab.capstone.text import ALPHABET
from tritonlab.capstone.training import ADAM_EPS, BETAS
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, legend
from tritonlab.widgets.kit.chart import Chart, around
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider, counter
from tritonlab.widgets.lesson_16_results import gradients_html, losses_html


@dataclass(frozen=True)
class Stage:
    name: str
    #: The exercises that each pass calls, and how often.
    forward: dict[str, int]
    backward: dict[str, int]
    #: The result's, with a field for each size.
    shape: str
    purpose: str
    #: By the names that the first block gives them.
    weights: tuple[str, ...] = ()

    @property
    def kind(self) -> int:
        return (
            _NORM if "residual_rmsnorm" in self.forward else _LINEAR if "matmul" in self.forward else _OTHER
        )


#: A stage's kind is its colour.
_OTHER, _LINEAR, _NORM = range(3)
_KINDS = ("the other stages", "a linear layer", "the residual's path")
_ROWS = "[{rows}, {width}]"


def _linear(name: str, shape: str, weight: str, purpose: str) -> Stage:
    return Stage(name, {"matmul": 1}, {"matmul": 2}, shape, purpose, (weight,))


def _norm(weight: str) -> Stage:
    purpose = (
        "Adds the last update to the residual, and hands on a normalised copy. `residual_rmsnorm` does not store "
        "the sum, so `vector_add` makes it again. Going back, it adds the gradients of the sum's two uses."
    )
    forward, backward = ({name: 1, "vector_add": 1} for name in ("residual_rmsnorm", "rmsnorm_backward"))
    return Stage("add and normalise", forward, backward, _ROWS, purpose, (weight,))


# fmt: off
STAGES = (
    Stage("look up", {"embed_tokens": 1}, {"embedding_backward": 2}, _ROWS,
          "Gives each token a row that says which character it is, and where it stands.", ("tokens", "positions")),
    _norm("0.attention_norm"),
    _linear("make q, k and v", "[{rows}, 3 × {width}]", "0.qkv",
            "One product makes each token's query, key and value, side by side in one row."),
    Stage("split the heads", {"swap_heads": 3}, {"swap_heads": 3}, "3 of [{batch}, {heads}, {context}, {head}]",
          "Cuts the rows of q, k and v into a piece for each head, and gathers each head's pieces together."),
    Stage("attend", {"attention": 1}, {"attention_backward": 1}, "[{batch}, {heads}, {context}, {head}]",
          "Each token takes a weighted mean of the values up to its own. Nowhere else do two tokens meet."),
    Stage("join the heads", {"swap_heads": 1}, {"swap_heads": 1}, _ROWS,
          "The same swap, the other way round, gives each token one row again."),
    _linear("mix the heads", _ROWS, "0.attention_out",
            "Turns what the heads have read into an update for the residual."),
    _norm("0.swiglu_norm"),
    _linear("make gate and up", "[{rows}, 2 × {hidden}]", "0.gate_up",
            "One product makes both of SwiGLU's inputs, side by side."),
    Stage("SwiGLU", {"trainable_swiglu": 1}, {"trainable_swiglu": 1}, "[{rows}, {hidden}]",
          "Lets one half gate the other. Without it, the products on either side would amount to a single one."),
    _linear("back to the width", _ROWS, "0.down", "Turns the gated row into the block's second update."),
    _norm("last_norm"),
    _linear("make the logits", "[{rows}, {alphabet}]", "logits",
            "Scores each character of the alphabet as the next one."),
    Stage("loss", {"cross_entropy": 1}, {}, "[{rows}]",
          "Charges each row for its target. The same launch writes the logits' gradient, which starts the way back."),
)
# fmt: on
#: The stages that are repeated for each block.
BLOCK = range(1, 11)
_LEFT, _BOX, _PITCH, _HEIGHT, _TOP = 44, 150, 28, 22, 24
_COLUMNS = {"forward ↓": 214, "backward ↑": 440, "result": 666}


def _calls(calls: dict[str, int]) -> str:
    return (
        ", ".join(name if times == 1 else f"{name} × {times}" for name, times in calls.items())
        or "(done already)"
    )


def _caption(stage: Stage, size: Size, sizes: dict[str, int]) -> str:
    names = {name: name for name in sizes} | {"head": "width / heads"}
    facts = f"The result is {stage.shape.format(**names)}."
    if stage.weights:
        learned = " and ".join(f"`{name}` {list(shapes(size)[name])}" for name in stage.weights)
        facts += f" The weights are {learned}."
    return markup.box(markup.paragraph(stage.purpose, lead=f"{stage.name}:") + markup.paragraph(facts))


def _draw_model(stage: int, size: Size) -> str:
    canvas = Canvas("the model's stages, and the exercises that each one calls")
    sizes = vars(size) | {"rows": size.batch * size.context, "head": size.width // size.heads}
    sizes["alphabet"] = len(ALPHABET)
    for title, x in _COLUMNS.items():
        canvas.text(x, 8, title, style="bold")
    for index, one in enumerate(STAGES):
        y, style = _TOP + index * _PITCH, "" if index == stage else "soft"
        canvas.cell(_LEFT, y, _BOX, _HEIGHT, one.name, colour=one.kind, focus=index == stage)
        if index:
            canvas.line([(_LEFT + _BOX / 2, y - _PITCH + _HEIGHT - 1), (_LEFT + _BOX / 2, y + 1)])
        texts = _calls(one.forward), _calls(one.backward), one.shape.format(**sizes)
        for x, text in zip(_COLUMNS.values(), texts, strict=True):
            canvas.text(x, y + _HEIGHT / 2, text, style=style)
    norms = [_TOP + index * _PITCH + _HEIGHT / 2 for index, one in enumerate(STAGES) if one.kind == _NORM]
    for start, end in itertools.pairwise(norms):
        corners = [(_LEFT, start + 4), (_LEFT - 26, start + 4), (_LEFT - 26, end - 4), (_LEFT, end - 4)]
        canvas.line(corners, colour=_NORM, style="thick", arrow=True)
    for edge in (BLOCK.start, BLOCK.stop):
        y = _TOP + edge * _PITCH - (_PITCH - _HEIGHT) // 2
        canvas.line([(0, y), (810, y)], style="dashed faint")
    key = (
        "What lies between the dashed lines is one block, and this "
        f"model has {size.blocks}. A batch is {size.batch} windows of {size.context} characters, which makes "
        f"{sizes['rows']} rows."
    )
    return (
        canvas.svg()
        + legend(colours=_KINDS)
        + _caption(STAGES[stage], size, sizes)
        + markup.paragraph(key, soft=True)
    )


def model_widget() -> Explorer:
    return Explorer(
        _draw_model,
        stage=counter("stage", len(STAGES)),
        size=Buttons("model", (SMALL, LARGE), text=lambda size: "small" if size is SMALL else "large"),
    )


_STEPS = np.arange(1.0, 51)
#: By this step, both corrections are 1.
_LONG_AFTER = 10**6
GRADIENTS = {
    "steady": np.ones(len(_STEPS)),
    "noise": np.random.default_rng(3).choice([-1.0, 1.0], len(_STEPS)),
    "changes sign": np.where(_STEPS <= 20, 1.0, -1.0),
    "one spike": np.where(_STEPS == 20, 8.0, 1.0),
}


def adamw_moves(gradients: np.ndarray, corrected: bool) -> np.ndarray:
    """For each step: the two means as the move uses them, the second as its root, and the move over `lr`."""
    m = v = zero = torch.zeros(1, dtype=torch.float64)
    rows = []
    for index, gradient in enumerate(torch.from_numpy(gradients), 1):
        step = index if corrected else _LONG_AFTER
        moved, m, v = STAND_INS["adamw_step"](zero, gradient[None], m, v, step, 1.0, *BETAS, ADAM_EPS, 0.0)
        mean, square = (x.item() / (1 - beta**step) for x, beta in zip((m, v), BETAS, strict=True))
        rows.append((mean, square**0.5, -moved.item()))
    return np.array(rows).T


def _draw_adamw(pattern: str, scale: float, corrected: bool) -> str:
    gradients = GRADIENTS[pattern] * scale
    mean, root, moves = adamw_moves(gradients, corrected)
    across, size = around("step", 0, len(_STEPS)), (600, 130)
    above = Chart("the gradient and its means", across, around("gradient", -scale, gradients.max()), size)
    for colour, curve in ((1, mean), (2, root)):
        above.curve(_STEPS, curve, colour=colour, style="thick")
    below = Chart("the moves", across, around("move ÷ lr", min(-1, moves.min().round(6)), 3), size)
    for step, gradient, move in zip(_STEPS.tolist(), gradients, moves, strict=True):
        above.dot(*above.at(step, gradient), colour=0, radius=2.5, tip=f"step {step:g}: {gradient:.3g}")
        below.dot(*below.at(step, move), colour=3, radius=3, tip=f"step {step:g}: {move:.3g} × lr")
    text = (
        f"The first move is {moves[0]:.2g} × `lr`, the largest {abs(moves).max():.2g} × `lr`, "
        f"and the weight ends {abs(moves.sum()):.2g} × `lr` from where it began."
    )
    which = "the corrected " * corrected
    key = legend(colours=("the gradient", f"{which}`m`", f"the root of {which}`v`", "the move"))
    settings = f"`beta1` is {BETAS[0]}, `beta2` is {BETAS[1]} and `eps` is {markup.number(ADAM_EPS)}."
    return markup.paragraph(text) + above.svg() + below.svg() + key + markup.paragraph(settings, soft=True)


def adamw_widget() -> Explorer:
    return Explorer(
        _draw_adamw,
        pattern=Buttons("gradient", tuple(GRADIENTS)),
        scale=Slider("size", [10.0**power for power in range(-10, 5, 2)], 1.0, lambda s: markup.number(s, 5)),
        corrected=Buttons("correction", (True, False), text=lambda on: "on" if on else "off"),
    )


@functools.cache
def trained_with(bug: str) -> Comparison:
    return train_both({**STAND_INS, **BUGS[bug].changes}, QUICK, torch.device("cpu"))


def _draw_bug(bug: str) -> str:
    comparison, who = trained_with(bug), "the model under test"
    return (
        markup.paragraph("", lead=BUGS[bug].description)
        + losses_html(comparison, who)
        + gradients_html(comparison, who)
    )


def bugs_widget() -> Explorer:
    return Explorer(_draw_bug, bug=Buttons("bug", tuple(BUGS)))
