# @package _global_
# An experiment is a sweep, with or without -m.
hydra:
  mode: MULTIRUN
