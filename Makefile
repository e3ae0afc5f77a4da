PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
PEERS := lm-polygraph uqlm

# Packages are installed uncompiled. Many container images set this, and each process would compile them anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo demo-paper test lint bench bench-sampling table1 train lock

install: .venv/installed

# torch comes first and brings its own GPU libraries, if its build has any; the lock pins all the rest.
.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(PIP) --constraint requirements.lock torch
	$(PIP) --no-deps --no-compile --requirement requirements.lock
	$(PIP) --no-deps --editable .
	touch $@

demo: install
	$(BIN)/asktwice check examples/summary.md --context-file examples/discharge-note.txt --omissions
	$(BIN)/asktwice check examples/summary-corrected.md --context-file examples/discharge-note.txt --omissions \
		--fail-on-review

demo-paper: install
	$(BIN)/asktwice ask "Which drug reverses an overdose of paracetamol?" --method two-phase \
		--option Naloxone --option Acetylcysteine --option Flumazenil --option Atropine
	$(BIN)/asktwice run examples/labelled-questions.csv --limit 16 --method option-probability --out build/demo
	$(BIN)/asktwice report build/demo --html build/demo.html

# One thread a process: torch's threads spin while they wait, and the two processes would starve each other.
test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks check-speed $(BENCH)

bench-sampling: install $(PEERS:%=.tools/%/installed)
	$(BIN)/python -m benchmarks sampling-speed $(BENCH)

.tools/%/installed: benchmarks/peers/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --constraint $< torch
	$(@D)/bin/pip install --quiet --no-deps --no-compile --requirement $<
	touch $@

table1: install
	$(BIN)/python -m benchmarks table1 $(if $(MODELS),--models $(MODELS)) $(TABLE1)

train: install
	$(BIN)/python -m training $(TRAIN)

# Needs uv.
lock:
	$(call pin,pyproject.toml --all-extras --group dev --universal,requirements.lock)
	$(foreach peer,$(PEERS),$(call pin,benchmarks/peers/$(peer).in,benchmarks/peers/$(peer).txt);)
	$(call pin,tests/integrations/litellm.in,tests/integrations/litellm.txt)

pin = uv pip compile --quiet $(1) --python-version 3.11 --no-header --no-annotate --output-file $(2) \
	&& sed -i.old -E '/^(nvidia-|cuda-|triton==)/d' $(2) && rm $(2).old
