IS_SUPPORTED := -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11; do $$p $(IS_SUPPORTED) && echo $$p && break; done)
BIN := .venv/bin
TRAIN := $(BIN)/python -m fairlab.train
# The tests are small, so they run faster side by side on one thread each.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n logical --maxprocesses 4 --dist worksteal
# Extra settings for the demo and the studies, such as ARGS=trainer.accelerator=gpu
ARGS ?=

.PHONY: demo test test-all test-slow lint bench gpu-check faces flea-tables flea-folktables consensus

demo: .venv/installed
	$(TRAIN) dataset=toy_faces strategy=pcgrad $(ARGS)
	$(TRAIN) dataset=toy_table strategy=flea adversary=flip_label $(ARGS)

test: .venv/installed-dev
	$(PYTEST)

test-all: .venv/installed-dev
	$(PYTEST) -m ""

test-slow: .venv/installed-dev
	$(PYTEST) -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

BENCHMARKS := pcgrad surgery own_trainer pictures flea consensus learners estimators datasets audit \
  assess linear_post commands sweeps
bench: .venv/installed-dev
	@for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit; done

gpu-check: .venv/installed-dev
	@$(BIN)/python -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'No CUDA GPU is available here.')"
	$(BIN)/python -m pytest -m gpu
	$(BIN)/python -m benchmarks.pcgrad --device cuda
	$(BIN)/python -m benchmarks.surgery --device cuda --rounds 25
	$(BIN)/python -m benchmarks.flea --device cuda

faces: .venv/installed
	$(TRAIN) experiment=faces $(ARGS)

flea-tables: .venv/installed
	$(TRAIN) experiment=flea_tables $(ARGS)
	$(TRAIN) experiment=flea_tables strategy=pooled,konstantinov,ensemble,flea,oracle learner=resampled $(ARGS)
	$(TRAIN) experiment=flea_tables strategy=pooled,flea,oracle learner=postprocessed $(ARGS)

flea-folktables: .venv/installed
	$(TRAIN) experiment=flea_folktables $(ARGS)
	$(TRAIN) experiment=flea_folktables sources.corrupted=20 learner=resampled $(ARGS)

FOLKTABLES := dataset=folktables seed=0,1,2
PARTIAL := flip_label,flip_protected,shuffle_protected,overwrite_label
consensus: .venv/installed
	$(TRAIN) experiment=consensus $(ARGS)
	$(TRAIN) experiment=consensus $(FOLKTABLES) sources.corrupted=5,15,25 $(ARGS)
	for data in "" "$(FOLKTABLES) sources.corrupted=25"; do \
	  $(TRAIN) experiment=consensus $$data adversary=mixed $(ARGS) && \
	  $(TRAIN) experiment=consensus $$data adversary=adaptive adversary.against=flea,consensus $(ARGS) && \
	  $(TRAIN) experiment=consensus $$data adversary=$(PARTIAL) adversary.strength=0.25,0.5 $(ARGS) || exit; \
	done

# Looked at every time, but touched only if the environment has to be made anew.
.venv/pyvenv.cfg: ALWAYS
	@$(BIN)/python $(IS_SUPPORTED) || { \
	  python="$(PYTHON)"; "$${python:-false}" $(IS_SUPPORTED) || \
	    { echo "fairlab needs Python 3.11 to 3.13. Name one, as in: make PYTHON=python3.12" >&2; exit 1; }; \
	  echo "Making a new .venv with $$python."; "$$python" -m venv --clear --without-pip .venv; }
	@$(BIN)/python -c 'import pip' 2>/dev/null || { $(BIN)/python -m ensurepip >/dev/null && touch $@; }

ALWAYS:

.venv/installed: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@ .venv/installed
