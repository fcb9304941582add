"""An audit: which jobs it runs, and how it finds the fewest edits that hurt."""

from graphsiege.pipeline.audit.settings import AuditSettings

__all__ = ["AuditSettings"]
