"""CUDA against the CPU. These need neither Hydra nor W&B: `make gpu` runs them, and the timings."""

import pytest
import torch
from torch.testing import assert_close

from benchmarks.methods import ATTACKERS, DEFENDERS
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.metattack import Metattack
from graphsiege.attacks.peega import Peega
from graphsiege.attacks.victim import Victim
from graphsiege.data.synthetic import Synthetic
from graphsiege.defenses.gcn import Gcn
from graphsiege.graph.constraints import Constraints
from graphsiege.pipeline.attack import Attack

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


@pytest.fixture(scope="module")
def dataset():
    return Synthetic(num_nodes=300, num_classes=3, num_features=60).load()


@pytest.mark.parametrize("attacker", [Peega(), Metattack(lam=1)], ids=["peega", "metattack"])
def test_scores_equal_the_cpus(dataset, attacker):
    found = []
    for device in ("cpu", "cuda"):
        pairs, features = attacker.objective(Knowledge.granted(attacker.threat, dataset.to(device)), 0).gradients(0)
        nodes = torch.arange(300, device=device)
        found.append((pairs.rows(nodes).cpu(), features.rows(nodes).cpu()))
    assert_close(*found, rtol=2e-2, atol=2e-3)


def test_propagation_equals_the_cpus(dataset):
    cpu, cuda = (Snapshot.of(dataset.graph.to(d)).embed(dataset.split.train.to(d), 2) for d in ("cpu", "cuda"))
    assert_close(cuda.cpu(), cpu)


# The features of this graph are binary, so `shift` has nothing to move.
@pytest.mark.parametrize("name", [name for name in ATTACKERS if name != "shift"])
def test_attackers_run_on_the_gpu(dataset, name):
    brief = {key: 10 for key in ("epochs", "episodes") if key in dict(ATTACKERS[name])}
    on_gpu = dataset.to("cuda")
    plan = Attack(attacker=ATTACKERS[name].replace(**brief), budget=None if ATTACKERS[name].needs_targets else 40).plan(
        on_gpu, Victim(on_gpu, Gcn(epochs=20))
    )
    attacked = plan.run()
    assert attacked.graph.device.type == "cuda" and 0 < attacked.flips.cost() <= plan.budget


def test_peega_repeats_on_the_gpu(dataset):
    first, second = (
        Peega().attack(Knowledge.granted(Peega().threat, dataset.to("cuda")), 30, Constraints(), 0) for _ in range(2)
    )
    assert torch.equal(first.edges, second.edges)


@pytest.mark.parametrize("name", DEFENDERS)
def test_defenders_agree_with_the_cpu(dataset, name):
    defender = DEFENDERS[name].replace(epochs=15)
    cpu, cuda = (defender.fit(dataset.to(device).task(), runs=2).predict().cpu() for device in ("cpu", "cuda"))
    assert (cpu == cuda).double().mean() > 0.9
