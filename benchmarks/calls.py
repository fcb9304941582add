"""What would hold a GPU back: PyTorch calls and host syncs per flip. `python -m benchmarks.calls [METHOD ...]`.

They are counted on the CPU. A call is an operation that is no mere view. A sync is a point at which a GPU's host
would wait for it: a value is read, or the size of a result depends on values.
"""

import argparse
from itertools import islice

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.methods import ATTACKERS, public
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.graph.constraints import Constraints

WAITING = {"item", "_local_scalar_dense", "is_nonzero", "equal", "nonzero", "nonzero_numpy", "bincount", "_unique2"}
WAITING |= {"unique_consecutive", "masked_select", "linalg_eigh"}


def waits(name, args, kwargs):
    if name == "repeat_interleave":
        return kwargs.get("output_size") is None and not any(isinstance(arg, int) for arg in args[1:2])
    if name in ("index", "index_put_"):
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    return name in WAITING


class Counter(TorchDispatchMode):
    calls = syncs = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.calls += not func.is_view
        self.syncs += waits(func.overloadpacket.__name__, args, kwargs or {})
        return func(*args, **kwargs or {})


class ListCounter(TorchFunctionMode):
    """On the CPU, `tolist` does not pass the dispatcher."""

    syncs = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        self.syncs += func is torch.Tensor.tolist
        return func(*args, **kwargs or {})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=["peega", "metattack", "meta_approx"])
    parser.add_argument("--graph", default="cora")
    parser.add_argument("--skip", type=int, default=20, help="flips before the count starts")
    parser.add_argument("--flips", type=int, default=20)
    options = parser.parse_args()
    dataset = public(options.graph)
    print("| Method | Calls per flip | Host syncs per flip |\n" + "|---" * 3 + "|")
    for name in options.methods:
        attacker, budget = ATTACKERS[name], options.skip + options.flips
        moves = attacker.continued(Knowledge.granted(attacker.threat, dataset), budget, Constraints(), 0, [])
        list(islice(moves, options.skip))
        with Counter() as counter, ListCounter() as lists:
            list(islice(moves, options.flips))
        print(
            f"| {name} | {counter.calls / options.flips:,.0f} | {(counter.syncs + lists.syncs) / options.flips:.0f} |"
        )


if __name__ == "__main__":
    main()
