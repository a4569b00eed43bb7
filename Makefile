PYTHON ?= python3
EMACS ?= emacs
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH):$(CURDIR)/.etcd/bin

.PHONY: demo tangle test chaos bench lint lint-python lint-elisp
.NOTPARALLEL:

# A published project, as it comes. Status 1 says that a fracture was found.
# The empty pytest.ini keeps the settings of this clone from applying to tinydb.
demo: .venv/.installed
	@set -e; rm -rf .demo; mkdir -p .demo/state; cd .demo; folder=$$PWD; \
	echo 'Fetching tinydb 4.8.2, whose tests all pass.'; \
	pip install -q pytest; pip download -q --no-deps --no-binary tinydb tinydb==4.8.2; \
	tar xf tinydb-4.8.2.tar.gz; cd tinydb-4.8.2; touch pytest.ini; export XDG_STATE_HOME="$$folder/state"; \
	echo; echo '$$ org-chaos init'; org-chaos init; \
	echo; echo '$$ org-chaos actuate chaos.org'; org-chaos actuate chaos.org || test $$? = 1; \
	echo; echo "The project and its report are in $$PWD"

tangle: .venv/.installed
	$(BIN)/org-chaos tangle notes

# Two more workers than cores, because many tests wait for a time limit.
test: .venv/.installed-test
	$(BIN)/pytest -q -n $$(($$(nproc) + 2)) --dist worksteal

# Our own note must hold. The other notes show flawed programs too, so for them status 1 is the right answer.
chaos: .venv/.installed-test
	$(BIN)/org-chaos actuate notes/org-skill-chaos.org
	$(BIN)/org-chaos actuate $(filter-out notes/org-skill-chaos.org,$(wildcard notes/*.org)) || test $$? = 1

BENCHMARKS ?= sweep long suite schedule start size proxy tangle scan model linearizable
bench: .venv/.installed-bench
	@for name in $(BENCHMARKS); do echo; echo "== $$name"; $(BIN)/python tests/bench/$$name.py || exit; done

lint: lint-python lint-elisp

lint-python: .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check py tests
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-elisp:
	$(EMACS) --batch -L elisp -l tests/elisp/lint.el

# Debian's Python can lack ensurepip, and then its own pip fills the environment.
$(BIN)/pip:
	$(PYTHON) -m venv .venv || { $(PYTHON) -m venv --without-pip .venv && $(PYTHON) -m pip --python $(BIN)/python install -q pip; }

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	$(BIN)/python -m compileall -q py
	@touch $@

# Compiling the tools would take longer than using them. A benchmark's peers are compiled, as is fair.
.venv/.installed-%: .venv/.installed
	$(BIN)/pip install -q $(if $(filter bench,$*),,--no-compile) -e '.[$*]'
	@touch $@
