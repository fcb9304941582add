"""The models that an audit tries in place of the audited one."""

from typing import Any

from torch import nn

from graphsiege.defenses.custom import Custom
from graphsiege.defenses.defender import Defender
from graphsiege.defenses.edge_free import EdgeFree
from graphsiege.defenses.gnat import Gnat
from graphsiege.defenses.gnat_plus import GnatPlus
from graphsiege.defenses.gprgnn import GprGnn
from graphsiege.defenses.grand import Grand
from graphsiege.defenses.mlp import Mlp
from graphsiege.defenses.rung import Rung
from graphsiege.defenses.trained import Trained
from graphsiege.errors import InputError
from graphsiege.graph.graph import Graph
from graphsiege.pipeline.audit.plan import AuditPlan
from graphsiege.pipeline.audit.settings import AuditSettings

FLOOR, ADVERSARIAL = "edge_free", "adversarial"
# The last one shows what less trust in the edges buys, and what it costs.
DEFAULT_DEFENSES = (FLOOR, "gnat_plus", ADVERSARIAL, "cautious")
CAUTIOUS_TRUST = 0.25
KINDS: dict[str, type[Defender]] = {
    FLOOR: EdgeFree,
    "gnat_plus": GnatPlus,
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
    defenses: dict[str, Defender] = {}
    choices: list[str] = []
    audited, is_default = plan.job.names.defender, settings.defenses is None
    seconds_left = settings.seconds_per_attack * len(plan.campaigns)
    for asked in DEFAULT_DEFENSES if settings.defenses is None else settings.defenses:
        name, defender = _made(asked, plan)
        if defender is None or name == audited:
            if not is_default:
                raise InputError(f"audit.defenses: {asked} has nothing to change in {audited}; leave it out")
            continue
        seconds = 0 if name == FLOOR else plan.effort.seconds_against(defender, list(plan.campaigns))
        if is_default and seconds > seconds_left:
            choices.append(f"{name} is left out, since it would take about {seconds:,.0f} s; see audit.defenses.")
        else:
            defenses[name] = defender
            seconds_left -= seconds
    return defenses, [f"Defenses to try: {', '.join(defenses) or 'none'}.", *choices]


def _made(asked: str, plan: AuditPlan) -> tuple[str, Defender | None]:
    """Its name starts with its option on the command line."""
    if asked == ADVERSARIAL:
        return f"{plan.job.names.defender}+{ADVERSARIAL}", _hardened(plan.job.defender)
    if asked == "cautious":
        return f"gnat_plus (edge_trust={CAUTIOUS_TRUST})", GnatPlus(edge_trust=CAUTIOUS_TRUST)
    return asked, Gnat(**_view_bounds(plan.graph)) if asked == "gnat" else KINDS[asked]()


def _hardened(model: Defender | Trained) -> Defender | None:
    """The same design, trained anew against attacks on itself. None if there is no such thing."""
    if isinstance(model, Trained):
        if not isinstance(model.model, nn.Module):
            return None
        return Custom(**dict(model), adversarial=True)
    if model.adversarial or isinstance(model, Mlp) or not model.predicts_on_other_graphs:
        return None
    return model.replace(adversarial=True, checkpoint=None) if model.is_trained else model.replace(adversarial=True)


def _view_bounds(graph: Graph) -> dict[str, Any]:
    graph = graph.undirected
    bounds: dict[str, Any] = {}
    if (graph.adjacency @ graph.degree[:, None].float()).clamp(max=graph.num_nodes).sum() > EXACT_TWO_HOP_ENTRIES:
        bounds["max_reach"] = BOUNDED_NEIGHBOURS
    if graph.num_nodes > EXACT_NEIGHBOUR_NODES:
        bounds["neighbour_search"] = "approximate"
    return bounds
