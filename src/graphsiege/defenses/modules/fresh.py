"""Making a module that has learnt nothing, and shares nothing with another run or with the user's object."""

import copy
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from graphsiege.defenses.modules.outputs import explained
from graphsiege.defenses.modules.state import State, is_stock_layer
from graphsiege.errors import InputError
from graphsiege.numerics.randomness import derive_seed, seeded_globally

_CPU = torch.device("cpu")


def copied(module: nn.Module) -> nn.Module:
    """Also of a module that keeps results of its last call, which `deepcopy` refuses while they have gradients."""
    state = State(module)
    namespaces = [*state.namespaces, *(vars(layer) for layer in state.layers)]
    values = [value for namespace in namespaces for value in namespace.values()]
    values += [item for value in values if isinstance(value, list | tuple) for item in value]
    results = {id(it): it.detach().clone() for it in values if isinstance(it, Tensor) and not it.is_leaf}
    try:
        return copy.deepcopy(module, results)
    except Exception as error:
        raise explained(error, "when it was copied") from error


def frozen(module: nn.Module, device: torch.device) -> nn.Module:
    """Ready to predict. It changes the module, so give it a copy."""
    # TorchScript modules refuse the method that does this for all parameters.
    for parameter in module.parameters():
        parameter.detach_()
    return module.to(device).eval()


def made(factory: Callable[[], Any], seed: int) -> nn.Module:
    try:
        with seeded_globally(seed, _CPU):
            module = factory()
    except Exception as error:
        hint = "\nSee defender.size_arguments" if isinstance(error, TypeError) else ""
        raise InputError(f"{explained(error, 'when it was made')}{hint}") from error
    if not isinstance(module, nn.Module):
        raise InputError(f"defender.model must make an nn.Module, and made a {type(module).__name__}")
    return module


def fresh_module(model: nn.Module | Callable[[], Any], seed: int) -> nn.Module:
    """A factory that shares weights between its modules, or always makes the same ones, counts as an instance."""
    if not isinstance(model, nn.Module):
        module, other = made(model, seed), made(model, derive_seed(seed))
        if _are_independent(module, other):
            return module
        model = module
    module = copied(model).to(_CPU)
    with seeded_globally(seed, _CPU):
        if left := _reset(module):
            raise InputError(
                f"the model's runs would not start afresh, since no reset_parameters() sets {', '.join(left[:5])}. "
                "Give it that method, or pass its class or a function that makes a new module without fixing the seed: "
                "Custom(model=partial(Net, hidden=16)). To score it as it is, use Trained(module)"
            )
    return module


def _weights(module: nn.Module) -> list[Tensor]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad and not is_lazy(parameter)]


def _are_independent(first: nn.Module, second: nn.Module) -> bool:
    trained = {id(parameter) for parameter in first.parameters() if parameter.requires_grad}
    if trained & set(map(id, second.parameters())):
        return False
    pairs = list(zip(_weights(first), _weights(second), strict=False))
    if any(one.numel() and one.data_ptr() == other.data_ptr() for one, other in pairs):
        return False
    # Constants, such as a bias of zeros, say nothing either way.
    drawn = [(one, other) for one, other in pairs if one.numel() and one.min() != one.max()]
    is_lazy_too = any(map(is_lazy, first.parameters()))
    return not drawn or is_lazy_too or not all(torch.equal(one, other) for one, other in drawn)


def _learnable(module: nn.Module) -> Iterator[tuple[str, Tensor]]:
    """Parameters, and the stored buffers of the user's own layers, which may hold anything."""
    for prefix, layer in module.named_modules():
        # A lazy layer initialises all of itself in its first call.
        if any(map(is_lazy, layer._parameters.values())):
            continue
        buffers = [(name, it) for name, it in layer._buffers.items() if name not in layer._non_persistent_buffers_set]
        own = chain(layer._parameters.items(), [] if is_stock_layer(layer) else buffers)
        for name, tensor in own:
            if tensor is not None and not is_lazy(tensor) and tensor.numel():
                yield f"{prefix}.{name}".lstrip("."), tensor


@torch.no_grad()
def _reset(module: nn.Module) -> list[str]:
    """Returns the names of what was not reset, which is found by marking everything first."""
    for _, tensor in _learnable(module):
        if tensor.layout == torch.strided:
            tensor.fill_(_mark(tensor))
    # Parts first, so that a module's own way to initialise them has the last word.
    for layer in reversed(list(module.modules())):
        for name in ("_reset_parameters", "reset_parameters"):
            if hasattr(layer, name):
                try:
                    getattr(layer, name)()
                except Exception as error:
                    raise explained(error, "when it was reset") from error
    return [name for name, tensor in _learnable(module) if _is_marked(tensor)]


def _mark(tensor: Tensor) -> float:
    if tensor.is_floating_point():
        return torch.nan
    return True if tensor.dtype == torch.bool else torch.iinfo(tensor.dtype).max


def _is_marked(tensor: Tensor) -> bool:
    if tensor.layout != torch.strided:
        return True
    return bool(tensor.isnan().any() if tensor.is_floating_point() else (tensor == _mark(tensor)).all())
