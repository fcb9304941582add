"""What attackers return. `contract.py` says what each kind must do; `Flips` is in `graph/flips.py`."""
