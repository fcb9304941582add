"""Reading a user's weights without running code from the file, and writing ours so that they can be read back."""

from __future__ import annotations

import json
import pickle
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import torch
from torch import Tensor, nn

from graphsiege.errors import InputError, describe
from graphsiege.graph.scaling import Scaling

# Where Lightning and hand-written training loops put the weights among their other state.
_NESTING = ("state_dict", "model_state_dict", "model_state", "model", "net")
# PyTorch keeps notes on each submodule beside a state_dict, under its dotted name. No submodule can have this one.
_NOTES = ".graphsiege"


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """The weights of one run. Those that we trained also have the scaling and the threshold that they need."""

    weights: Mapping[str, Tensor]
    scaling: Scaling = field(default_factory=Scaling)
    offsets: list[float] | None = None

    def write(self, file: BinaryIO) -> None:
        """To PyTorch, the file is an ordinary `state_dict`."""
        state: Any = OrderedDict((name, tensor.detach().cpu().clone()) for name, tensor in self.weights.items())
        notes = {"scaling": json.dumps(self.scaling.to_dict()), "offsets": self.offsets}
        state._metadata = {**getattr(self.weights, "_metadata", {}), _NOTES: notes}
        torch.save(state, file)

    @classmethod
    def read(cls, path: Path) -> Checkpoint:
        state = _contents(path)
        while isinstance(state, Mapping) and (inner := [k for k in _NESTING if isinstance(state.get(k), Mapping)]):
            state = state[inner[0]]
        if not isinstance(state, Mapping) or not any(isinstance(value, Tensor) for value in state.values()):
            raise InputError(f"{path} holds no state_dict; write it with torch.save(model.state_dict(), FILE)")
        if notes := getattr(state, "_metadata", {}).get(_NOTES):
            return cls(state, Scaling.from_dict(json.loads(notes["scaling"])), notes["offsets"])
        return cls(state)

    def load_into(self, module: nn.Module) -> None:
        wanted = list(module.state_dict())
        prefix = self._prefix(wanted)
        # A cache in a buffer that starts as None is saved with the weights, and must not be loaded.
        caches = {
            f"{owner}.{name}".lstrip(".")
            for owner, layer in module.named_modules()
            for name, buffer in layer._buffers.items()
            if buffer is None
        }
        own = {name.removeprefix(prefix): value for name, value in self.weights.items() if name.startswith(prefix)}
        try:
            module.load_state_dict({name: value for name, value in own.items() if name not in caches})
        except RuntimeError as error:
            problems = "\n".join(line.strip()[:300] for line in str(error).splitlines()[1:4])
            raise InputError(
                "the checkpoint does not fit the model. Give defender.model the settings, and the data the feature "
                f"columns and classes, that it was trained with.\n{problems}"
            ) from None

    def _prefix(self, wanted: list[str]) -> str:
        """What a wrapper has put before each name, as Lightning, DataParallel and torch.compile do."""
        starts = [name.removesuffix(wanted[0]) for name in self.weights if wanted and name.endswith(wanted[0])]
        fitting = [start for start in starts if all(start + name in self.weights for name in wanted)]
        if len(fitting) > 1 and "" not in fitting:
            raise InputError(f"the checkpoint holds several such models ({', '.join(fitting)}); save one by itself")
        return min(fitting, key=len, default="")


def _contents(path: Path) -> Any:
    if not path.is_file():
        raise InputError(f"there is no checkpoint {path}")
    try:
        if path.suffix == ".safetensors":
            from safetensors.torch import load_file

            return load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(
            f"{path} is damaged or holds more than weights, and loading a pickled object could run any code. "
            "Write it with torch.save(model.state_dict(), FILE)"
        ) from None
    except Exception as error:
        raise InputError(f"{path} cannot be read as a checkpoint ({describe(error)})") from None
