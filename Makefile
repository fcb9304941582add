PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
READY = $(VENV)/.ready
EXPERIMENTS = table3 table4 table5 table6 table7 table8 table9 fig1 fig2 fig3 fig5 fig6 fig7 fig8 fig9

.PHONY: install run test lint bench gpu reproduce

install: $(READY)

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -r requirements.txt
	touch $@

run: $(READY)
	$(BIN)/python run.py -m attacker=peega,metattack rate=0.05,0.1 $(ARGS)

test: $(READY)
	$(BIN)/pytest -q -n 2 $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The peers go into a folder of their own, without their compiled extras, and use the same PyTorch.
.peer: benchmarks/requirements.txt | $(READY)
	$(BIN)/pip install --quiet --upgrade --no-deps --target $@ -r $<
	touch $@

bench: .peer
	$(BIN)/python -m benchmarks.ratios $(ARGS)

gpu: $(READY)
	$(BIN)/python -c "import torch; torch.cuda.is_available() or exit('error: PyTorch finds no CUDA GPU')"
	$(BIN)/pytest -q --noconftest tests/test_cuda.py
	$(BIN)/python -m benchmarks.costs --accelerator gpu --out outputs/gpu.md $(ARGS)

# Every experiment runs, also after one that had a failed job.
reproduce: $(READY)
	status=0; for name in $(EXPERIMENTS); do \
		$(BIN)/python run.py -m experiment=$$name hydra.sweep.dir=outputs/reproduction/$$name $(ARGS) || status=1; \
	done; exit $$status
