"""Calling a user's model so that it reads the graph that it is given, and changes nothing of ours or of theirs."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from graphsiege.defenses.modules.caches import filled_earlier, filled_since, without_pyg_caches
from graphsiege.defenses.modules.interface import Arguments, ModelInterface
from graphsiege.defenses.modules.outputs import are_probabilities, as_logits, as_scores, explained
from graphsiege.defenses.modules.renumbering import Renumbering
from graphsiege.defenses.modules.shortcuts import Shortcuts
from graphsiege.defenses.modules.state import Namespace, Override, State, overridden, preserved
from graphsiege.errors import GraphsiegeError, InputError
from graphsiege.graph.edge_list import EdgeList
from graphsiege.numerics.memory import require_memory
from graphsiege.numerics.randomness import derive_seed, seeded_globally
from graphsiege.numerics.sparse import SparseMatrix

_STALE = (
    "the model does not compute its scores from the graph that it is given, so it would only seem to withstand "
    "attacks: when the nodes are renumbered, their scores change. It keeps edges or features from an earlier call or "
    "from its constructor. Derive them from `x` and `edge_index` in every call. If it only looks up data of its own by "
    "node number, set per_node_data=true"
)
# Each matrix as a dense tensor for users' models alone, with the count of writes that it had when it was made.
_dense: WeakKeyDictionary[SparseMatrix, tuple[Tensor, int]] = WeakKeyDictionary()


def _dense_features(x: SparseMatrix) -> Tensor:
    if x in _dense and _dense[x][0]._version == _dense[x][1]:
        return _dense[x][0]
    require_memory(8 * x.shape[0] * x.shape[1], x.device, "a dense feature matrix", "defender=gcn keeps them sparse")
    # Writes to a tensor made in inference mode are not counted.
    with torch.inference_mode(False):
        dense = x.uncached().dense
    if not dense.requires_grad:
        _dense[x] = dense, dense._version
    return dense


class Caller:
    """`secure` comes before the first call. A `borrowed` model is in eval mode for each call, and as it was after."""

    def __init__(self, model: Callable[..., Any], classes: int, interface: ModelInterface, *, borrowed: bool) -> None:
        self.model, self.classes, self.interface, self.borrowed = model, classes, interface, borrowed
        self.state = State(model)
        layers = self.state.layers
        self.shortcuts = Shortcuts(layers)
        self.always = [*without_pyg_caches(layers), *self.shortcuts.products]
        self.keeping_loops = [
            Override(vars(layer), "add_self_loops", False) for layer in layers if "add_self_loops" in vars(layer)
        ]
        self.to_restore: list[Namespace] = []
        if borrowed:
            self.always += [Override(vars(layer), "training", False) for layer in layers]
            for layer in layers:
                self.to_restore += [vars(layer), layer._buffers]
            if isinstance(model, nn.Module):
                self.to_restore += self.state.namespaces
        self.blanks: list[Override] = []
        """They empty the hand-written caches."""
        self.writes_features = False
        self.gives_probabilities: bool | None = None
        self._seed = self._calls = 0
        self._cached_for: Arguments | None = None

    @torch.no_grad()
    def secure(self, arguments: Arguments, seed: int = 0) -> None:
        """Finds the model's caches, or refuses it if it still does not follow the graph. It must be in eval mode."""
        self._seed = seed

        def predict(x: Tensor, edges: EdgeList) -> Tensor:
            self.forget()
            return self._logits(x, edges, arguments.has_loops).log_softmax(1)

        namespaces, layers = self.state.namespaces, self.state.layers
        before = [dict(namespace) for namespace in namespaces]
        with preserved([*self.to_restore, *namespaces] if self.borrowed else []):
            test = Renumbering(predict, _dense_features(arguments.x), arguments.edges)
            if not test.scores.isfinite().all():
                raise InputError("the model's scores hold NaN or infinity, so they cannot be measured")
            self.writes_features = test.writes_features
            if test.changes_nothing(layers, came_trained=self.borrowed):
                return
            written = filled_since(before, namespaces)
            self.blanks += written + filled_earlier(namespaces, lambda: test.on(arguments.edges))
            test = Renumbering(predict, test.x, arguments.edges)
            follows = test.changes_nothing(layers, came_trained=self.borrowed)
            follows = follows or (self.interface.per_node_data and test.reads_edges())
            for override in written:
                override.apply()
        if not follows:
            raise InputError(_STALE)
        if self.borrowed:
            self.to_restore += [blank.namespace for blank in self.blanks]

    def forget(self) -> None:
        self._cached_for = None
        for blank in self.blanks:
            blank.apply()

    def __call__(self, arguments: Arguments, seed: int | None = None) -> Tensor:
        """Logits [nodes, classes]. Without a `seed`, each call has its own."""
        x = _dense_features(arguments.x)
        if self.writes_features:
            x = x.clone()
        self.shortcuts.expect(x, None if self.writes_features else arguments.x)
        with preserved(self.to_restore):
            if self.borrowed or arguments is not self._cached_for:
                self.forget()
            self._cached_for = arguments
            return self._logits(x, arguments.edges.cloned(), arguments.has_loops, seed)

    def _logits(self, x: Tensor, edges: EdgeList, has_loops: bool, seed: int | None = None) -> Tensor:
        overrides = [*self.always, *(self.keeping_loops if has_loops else [])]
        # An attacker that wants gradients by the edges watches PyTorch's own sums.
        if not torch.overrides.has_torch_function((x,)):
            overrides += self.shortcuts.sums
        self._calls += 1
        seed = derive_seed(self._seed, self._calls) if seed is None else seed
        like, edges = self._like(x), self.interface.edges_for(self.model, edges)
        given = [x.to(like), edges.index.to(like.device), *([] if edges.weights is None else [edges.weights.to(like)])]
        try:
            with overridden(overrides), seeded_globally(seed, like.device):
                output = self.model(*given)
        except GraphsiegeError:
            raise
        except Exception as error:
            names = ("x", "edge_index", "weights")
            shapes = (f"{name} {list(tensor.shape)}" for name, tensor in zip(names, given, strict=False))
            raise explained(error, f"on {', '.join(shapes)}") from error
        scores = as_scores(output, len(x), self.classes).to(x.device)
        if self.gives_probabilities is None:
            # A module that we train starts with logits near zero, and a single one would pass for a probability.
            self.gives_probabilities = (self.interface.is_trained or scores.shape[1] > 1) and are_probabilities(scores)
        return as_logits(scores, from_probabilities=self.gives_probabilities)

    def _like(self, x: Tensor) -> Tensor:
        """A tensor of the type and on the device that the model computes in. NumPy needs the CPU."""
        for layer in self.state.layers:
            for parameter in layer._parameters.values():
                if parameter is not None and parameter.is_floating_point():
                    return torch.empty(0, dtype=parameter.dtype, device=parameter.device)
        return x if isinstance(self.model, nn.Module) else x[:0].cpu()
