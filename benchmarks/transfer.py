"""What each defender keeps under the attacks that do not study it, to set beside the leaderboard's `auto`.

python -m benchmarks.transfer [DEFENDER ...]
"""

import argparse

from benchmarks.threats import accuracy
from graphsiege.attacks.victim import Victim
from graphsiege.pipeline.attack import Attack
from tests.helpers import configured

ATTACKERS = "random dice pgd minmax prbcd grbcd gf_attack metattack peega peega_parallel cluster_meta"
DEFENDERS = "gcn gat graphsage gprgnn grand jaccard svd rgcn simpgcn gnnguard rung gnat gnat_plus soft_median stable"
# Exact PEEGA on all test nodes takes minutes, so `peega_parallel` stands for it there. GF-Attack has no mode.
NOT_IN_EVASION = ("peega", "gf_attack")
# Defenders that train slowly meet only the attackers that poison the others most.
SLOW, STRONGEST = ("soft_median", "stable"), ("cluster_meta", "metattack")


def attacks(dataset, mode, rate):
    names = [name for name in ATTACKERS.split() if mode == "poisoning" or name not in NOT_IN_EVASION]
    plans = {name: Attack(attacker=configured("attacker", name), rate=rate, mode=mode).plan(dataset) for name in names}
    return {name: plan.run().dataset for name, plan in plans.items()}


def lowest(scores):
    name = min(scores, key=scores.get)
    return f"{scores[name]:.1f} ({name})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("defenders", nargs="*", default=DEFENDERS.split())
    parser.add_argument("--graph", default="cora")
    parser.add_argument("--rate", type=float, default=0.1)
    arguments = parser.parse_args()
    dataset = configured("dataset", arguments.graph).load()
    poisoned, evaded = (attacks(dataset, mode, arguments.rate) for mode in ("poisoning", "evasion"))
    print("| Defender | Poisoning | Inductive evasion |\n|---|---|---|")
    for name in arguments.defenders:
        defender = configured("defender", name)
        poisons = {key: poisoned[key] for key in STRONGEST} if name in SLOW else poisoned
        retrained = {key: accuracy(defender.fit(data.task()), data, data.graph) for key, data in poisons.items()}
        predictor = Victim(dataset, defender, inductive=True).predictor()
        tested = {key: accuracy(predictor, data, data.graph) for key, data in evaded.items()}
        print(f"| `{name}` | {lowest(retrained)} | {lowest(tested)} |", flush=True)


if __name__ == "__main__":
    main()
