"""The models that an audit tries in place of the audited one."""

from typing import Any

from graphsiege.defenses.defender import Defender
from graphsiege.defenses.edge_free import EdgeFree
from graphsiege.defenses.gnat import Gnat
from graphsiege.defenses.gnat_plus import GnatPlus
from graphsiege.defenses.gprgnn import GprGnn
from graphsiege.defenses.grand import Grand
from graphsiege.defenses.rung import Rung
from graphsiege.graph.graph import Graph
from graphsiege.pipeline.audit.plan import AuditPlan, described
from graphsiege.pipeline.audit.settings import AuditSettings

FLOOR = "edge_free"
DEFAULT_DEFENSES = (FLOOR, "gnat_plus")
KINDS: dict[str, type[Defender]] = {
    FLOOR: EdgeFree,
    "gnat_plus": GnatPlus,
    "gnat": Gnat,
    "rung": Rung,
    "grand": Grand,
    "gprgnn": GprGnn,
}
# Past these, GNAT's exact views take minutes to build or to train on.
EXACT_TWO_HOP_ENTRIES = 2_000_000
EXACT_NEIGHBOUR_NODES = 20_000
BOUNDED_NEIGHBOURS = 16


def defenses_to_try(plan: AuditPlan, settings: AuditSettings) -> tuple[dict[str, Defender], list[str]]:
    """By their names, and the choice in words."""
    defenses, choices = dict[str, Defender](), list[str]()
    for asked in DEFAULT_DEFENSES if settings.defenses is None else settings.defenses:
        name, defender = _made(asked, plan)
        if name == plan.job.names.defender:
            continue
        seconds = plan.effort.seconds_against(defender, plan.campaigns)
        if settings.defenses is None and name != FLOOR and seconds > settings.seconds_per_attack * len(plan.campaigns):
            choices.append(f"{name} is left out: it would take about {seconds:,.0f} s (audit.defenses adds it).")
        else:
            defenses[name] = defender
    listed = ", ".join(described(name, defender) for name, defender in defenses.items())
    return defenses, [f"Defenses to try: {listed or 'none'}.", *choices]


def _made(name: str, plan: AuditPlan) -> tuple[str, Defender]:
    kind = KINDS[name]
    bounds = _view_bounds(plan.graph) if "max_reach" in kind.model_fields else {}
    return name, kind(**bounds)


def _view_bounds(graph: Graph) -> dict[str, Any]:
    graph, bounds = graph.undirected, dict[str, Any]()
    if (graph.adjacency @ graph.degree[:, None].float()).clamp(max=graph.num_nodes).sum() > EXACT_TWO_HOP_ENTRIES:
        bounds["max_reach"] = BOUNDED_NEIGHBOURS
    if graph.num_nodes > EXACT_NEIGHBOUR_NODES:
        bounds["neighbour_search"] = "approximate"
    return bounds
