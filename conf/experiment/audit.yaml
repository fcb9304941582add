# @package _global_
defaults:
  - /graphsiege_open_audit # takes any setting of its class
  - common/sweep
  - override /defender: gcn
  - _self_

runs: 5

audit:
  _target_: graphsiege.pipeline.audit.AuditSettings

experiment:
  name: audit
  title: Audit
