# make            install, and run the default study
# make test       install, and run the tests
# make docs       install, run the tutorials, and build the manual as build/site/index.html
# make install    install only; EXTRAS=cuda,slurm chooses the extras
# make reference  write the manual's pages of keys, commands and the API, and the study's schema, anew

PYTHON ?= $(shell for python in python3 python3.12 python3.11 python3.13; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)
EXTRAS ?= $(shell $(PYTHON) -c 'import ctypes; ctypes.CDLL("libcuda.so.1"); print("cuda")' 2>/dev/null)

comma := ,
WANTED := $(sort test $(filter docs,$(MAKECMDGOALS)) $(subst $(comma), ,$(EXTRAS)))
STAMPS := $(addprefix .venv/installed/,$(WANTED))

# Without stored bytecode, every job would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: all test docs install reference
.NOTPARALLEL:

all: install
	.venv/bin/snakemake --cores all --logger driftlab

test: install
	.venv/bin/pytest --numprocesses auto --maxprocesses 16 --dist loadfile

install: $(STAMPS)

docs: install
	.venv/bin/sphinx-build --fresh-env --fail-on-warning --conf-dir docs/site --doctree-dir build/doctrees . build/site

reference: install
	.venv/bin/python -m driftlab.reference

# pip would compile on one core, and the packages' own tests too.
$(STAMPS): pyproject.toml constraints.txt | .venv/bin/pip
	.venv/bin/python -m pip install --no-compile --constraint constraints.txt --editable '.[$(subst $() ,$(comma),$(WANTED))]'
	-.venv/bin/python -m compileall -q -j 0 -x /tests/ .venv/lib kernels workflow/driftlab
	@mkdir -p .venv/installed && touch $(STAMPS)

.venv/bin/pip:
	$(or $(PYTHON),$(error driftlab needs Python 3.11 or later; install it, or name it with PYTHON=PATH)) -m venv .venv
