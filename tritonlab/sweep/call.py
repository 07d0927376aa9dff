"""Puts any function in the form that the checker knows: a flat list of arguments in, a tuple of tensors out.

That tuple has what the function returned, then the inputs that it is meant to change, then the gradients.
"""

import inspect
import re
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils import _pytree as pytree

from tritonlab.checking.wording import brief, result_name
from tritonlab.runtime.backward import every_gradient, gradients_of
from tritonlab.runtime.observe import copy_to, is_unchanged, parameter_names
from tritonlab.runtime.session import tensors_in
from tritonlab.sweep.inputs import Function, name_of
from tritonlab.units import count


def flatten(
    args: tuple[Any, ...], keywords: dict[str, Any], *functions: Function
) -> tuple[list[Any], list[str], pytree.TreeSpec]:
    """Each tensor and each other value, its name in the first function that has one, and how they nest."""
    known = zip(*(parameter_names(function, len(args)) for function in functions), strict=True)
    positional = [next(filter(None, names), f"argument_{i + 1}") for i, names in enumerate(known)]
    whole = (args, keywords)
    found, tree = pytree.tree_flatten_with_path(
        whole, lambda part: not (part is whole or part is args or part is keywords or tensors_in(part))
    )
    names: list[str] = []
    for (_, place, *within), _ in found:
        top = positional[place.idx] if isinstance(place, pytree.SequenceKey) else str(place)
        name = "_".join(re.findall(r"\w+", f"{top} {pytree.keystr(tuple(within))}"))
        names.append(f"{name}_{len(names)}" if name in names else name)
    return [leaf for _, leaf in found], names, tree


def _results_in(returned: Any, dtype: torch.dtype | None) -> dict[str, torch.Tensor]:
    """By key, or else by position. A Python number counts as a tensor, and a complex one as two floats."""
    results: dict[str, torch.Tensor] = {}
    for path, leaf in pytree.tree_flatten_with_path(returned)[0]:
        if isinstance(leaf, int | float):
            leaf = torch.tensor(leaf, dtype=dtype if isinstance(leaf, float) else None)
        if isinstance(leaf, torch.Tensor):
            is_keyed = any(isinstance(step, pytree.MappingKey) for step in path)
            results[pytree.keystr(path) if is_keyed else str(len(results))] = (
                torch.view_as_real(leaf) if leaf.is_complex() else leaf
            )
    return results


def is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()


@dataclass
class Call:
    """How one case's arguments nest, and what the reference does with them."""

    reference: Function
    names: list[str]
    tree: pytree.TreeSpec
    #: The keys of the results.
    returned: list[str] = field(default_factory=list)
    #: The positions of the arguments that are changed in place, and of those that get a gradient.
    changed: list[int] = field(default_factory=list)
    differentiated: list[int] = field(default_factory=list)
    #: The results that have an upstream gradient, and a tensor like each. Those follow the other arguments.
    upstream: dict[str, torch.Tensor] = field(default_factory=dict)
    #: The results that are only a changed argument again, which a function need not return.
    optional: dict[str, int] = field(default_factory=dict)

    def _invoke(self, function: Function, leaves: list[Any]) -> tuple[Any, dict[str, torch.Tensor]]:
        args, keywords = pytree.tree_unflatten(leaves, self.tree)
        returned = function(*args, **keywords)
        return returned, _results_in(returned, next((leaf.dtype for leaf in leaves if is_float(leaf)), None))

    def _tracked(self, leaves: list[Any]) -> list[Any]:
        """Autograd lets only a copy be changed in place."""
        for index in self.differentiated:
            leaves[index].requires_grad_()
        copied = set(self.changed) & set(self.differentiated)
        return [leaf.clone() if index in copied else leaf for index, leaf in enumerate(leaves)]

    def learn(self, leaves: list[Any], *, gradients: bool) -> None:
        copies = copy_to(leaves, None)
        tensors = [index for index, leaf in enumerate(copies) if isinstance(leaf, torch.Tensor)]
        versions = {index: copies[index]._version for index in tensors}
        with torch.no_grad():
            _, results = self._invoke(self.reference, copies)
        self.returned = list(results)
        # By its version too, since clamping may find nothing to change.
        self.changed = [
            i
            for i in tensors
            if copies[i]._version != versions[i]
            or not (copies[i].is_meta or is_unchanged(leaves[i], copies[i]))
        ]
        self.optional = {
            key: i for key, result in results.items() for i in self.changed if result is copies[i]
        }
        if not gradients:
            return
        floats = [index for index in tensors if is_float(leaves[index])]
        self.differentiated = [index for index in floats if leaves[index].requires_grad] or floats
        copies = copy_to(leaves, None)
        with torch.enable_grad():
            _, results = self._invoke(self.reference, self._tracked(copies))
        live = {key: result for key, result in results.items() if result.requires_grad}
        self.upstream = {key: result.detach() for key, result in live.items()}
        wanted = [copies[index] for index in self.differentiated]
        found = gradients_of(list(live.values()), list(self.upstream.values()), wanted) if live else []
        self.differentiated = [
            i for i, one in zip(self.differentiated, found, strict=False) if one is not None
        ]

    @property
    def upstream_names(self) -> list[str]:
        several = len(self.upstream) > 1
        return [f"upstream_gradient{f'_{i + 1}' * several}" for i in range(len(self.upstream))]

    @property
    def parameters(self) -> tuple[str, ...]:
        return *self.names, *self.upstream_names

    @property
    def labels(self) -> list[str]:
        """For each tensor of the tuple, what follows "the" in speaking of it."""
        results = len(self.returned)
        return [
            *(
                result_name(int(key), results) if key.isdigit() else f"result `{key}`"
                for key in self.returned
            ),
            *(f"updated `{self.names[index]}`" for index in self.changed),
            *(f"gradient of `{self.names[index]}`" for index in self.differentiated),
        ]

    def of(self, function: Function) -> Function:
        """If `function` returns the wrong things, this returns a sentence that says so."""

        def flat(*given: Any) -> tuple[torch.Tensor, ...] | str:
            leaves, upstream = list(given[: len(self.names)]), list(given[len(self.names) :])
            with torch.set_grad_enabled(bool(self.upstream)):
                returned, results = self._invoke(function, tracked := self._tracked(leaves))
            if not results:
                results = {key: tracked[index] for key, index in self.optional.items()}
            if self.returned and results.keys() != set(self.returned):
                return self._misshapen(returned, results)
            return (
                *(results[key] for key in self.returned),
                *(tracked[index] for index in self.changed),
                *self._gradients([results[key] for key in self.upstream], upstream, leaves),
            )

        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        vars(flat)["__signature__"] = inspect.Signature([inspect.Parameter(n, kind) for n in self.parameters])
        return flat

    def _gradients(self, results: list[torch.Tensor], upstream: list[Any], leaves: list[Any]) -> list[Any]:
        wanted = {self.names[index]: leaves[index] for index in self.differentiated}
        if not wanted or any(one.shape != other.shape for one, other in zip(results, upstream, strict=True)):
            return list(map(torch.zeros_like, wanted.values()))  # So that the finding is about the result.
        advice = " If it needs none, call `requires_grad_()` on only the inputs that do, where you make them."
        return every_gradient(results, upstream, wanted, advice)

    def _misshapen(self, returned: Any, results: dict[str, torch.Tensor]) -> str:
        def told(keys: list[str]) -> str:
            return count(len(keys), "tensor") if all(map(str.isdigit, keys)) else f"`{'`, `'.join(keys)}`"

        text = f"`{name_of(self.reference)}` returns {told(self.returned)}, and this returned "
        if len(results) > len(self.returned):
            return f"{text}{told(list(results))}. To leave some out, check `lambda *args: f(*args)[0]`."
        if results:
            return f"{text}{told(list(results))}."
        if type(returned).__name__ == "CompiledKernel":
            return f"{text}what a launch returns. Return the tensor that the kernel wrote to."
        return f"{text}{brief(returned)}." + " Is the `return` missing?" * (returned is None)
