PYTHON ?= python3
EMACS ?= emacs
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo tangle test chaos bench lint lint-python lint-elisp
.NOTPARALLEL:

# The run marks its note, so it gets a copy in which every criterion is still TODO.
demo: .venv/.installed
	@set -e; folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; cd "$$folder"; mkdir notes; \
	sed -e 's/^\(\*\**\) DONE /\1 TODO /' -e '/^:CHAOS_/d' "$(CURDIR)/notes/ledger.org" > notes/ledger.org; \
	echo '$$ org-chaos actuate ledger'; \
	XDG_STATE_HOME="$$folder" org-chaos actuate ledger --notes notes || test $$? = 1; \
	echo; echo 'The note now says:'; grep '^\*\*\* TODO' notes/ledger.org; grep '^\*\*\* DONE' notes/ledger.org

tangle: .venv/.installed
	$(BIN)/org-chaos tangle notes

# One more worker than cores, because many tests wait for a time limit.
test: .venv/.installed-test
	$(BIN)/pytest -q -n $$(($$(nproc) + 1)) --dist worksteal

# Our own note must hold. The other notes show flawed programs too, so for them status 1 is the right answer.
chaos: .venv/.installed
	$(BIN)/org-chaos actuate notes/org-skill-chaos.org
	$(BIN)/org-chaos actuate $(filter-out notes/org-skill-chaos.org,$(wildcard notes/*.org)) || test $$? = 1

BENCHMARKS ?= sweep start size proxy tangle scan model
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
