"""The models that an audit tries in place of the audited one."""

from graphsiege.defenses.defender import Defender
from graphsiege.defenses.edge_free import EdgeFree
from graphsiege.pipeline.audit.plan import AuditPlan
from graphsiege.pipeline.audit.settings import AuditSettings

FLOOR = "edge_free"


def defenses_to_try(plan: AuditPlan, settings: AuditSettings) -> tuple[dict[str, Defender], list[str]]:
    """By name, and the choice in words."""
    return {FLOOR: EdgeFree()} if settings.defenses != () else {}, []
