"""An attacker's search, by way of the cache."""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from graphsiege.attacks.attacker import Attacker
from graphsiege.attacks.engine.greedy import GreedyAttacker, Move, as_flips
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.perturbations.contract import Perturbation
from graphsiege.store.cache import Entry, content_key, locked_entry
from graphsiege.store.flips_file import from_arrays, to_arrays


@dataclass(frozen=True, eq=False)
class Found:
    perturbation: Perturbation
    seconds: float = 0.0
    """What the search took when it was computed."""
    cached: bool = False
    queries: int = 0
    details: dict[str, Any] = field(default_factory=dict)


def cached_search(
    attacker: Attacker,
    knowledge: Knowledge,
    budget: int,
    constraints: Constraints,
    seed: int,
    cache_dir: Path | None,
    key_parts: list[Any],
) -> Found:
    """`key_parts` is all that decides the search but the budget, which a greedy search does not depend on."""
    if isinstance(attacker, GreedyAttacker):
        with locked_entry(cache_dir, "attacks", content_key(key_parts)) as entry:
            return _continued(attacker, knowledge, budget, constraints, seed, entry)
    with locked_entry(cache_dir, "attacks", content_key(key_parts, budget)) as entry:
        if stored := entry.load():
            about = json.loads(str(stored["about"]))
            return Found(from_arrays(stored), cached=entry.from_disk, **about)
        start = time.perf_counter()
        perturbation = attacker.attack(knowledge, budget, constraints, seed)
        about = {"seconds": time.perf_counter() - start, "queries": knowledge.queries, "details": knowledge.findings}
        if isinstance(perturbation, Perturbation):
            entry.save(to_arrays(perturbation) | {"about": json.dumps(about)})
        return Found(perturbation, **about)


def _continued(
    attacker: GreedyAttacker, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int, entry: Entry
) -> Found:
    """Takes a prefix of the stored moves, and first extends them if they fall short."""
    stored = entry.load() or {"moves": np.empty(0), "seconds": np.empty(0)}
    moves, seconds = [Move(*move) for move in stored["moves"].tolist()], stored["seconds"].tolist()
    cached = attacker.affordable(moves, budget) is not None
    if not cached:
        resumed, start = bool(moves), time.perf_counter()
        for move in attacker.continued(knowledge, budget, constraints, seed, moves[:]):
            if resumed:
                # Set-up and replay are already in the stored time, and the first new move goes as their mean.
                start, resumed = time.perf_counter() - seconds[-1] * (1 + 1 / len(moves)), False
            moves.append(move)
            seconds.append(time.perf_counter() - start)
        entry.save({"moves": np.array(moves, dtype=np.int64), "seconds": np.array(seconds)})
    taken = attacker.affordable(moves, budget) or []
    return Found(as_flips(taken), seconds[max(0, len(taken) - 1)], cached and entry.from_disk)
