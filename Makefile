# make            install, and run the default study
# make test       install, and run the tests
# make docs       install, run the tutorials, and build the manual as build/site/index.html
# make install    install only; EXTRAS=cuda,slurm chooses the extras, and cuda12 or cuda13 the compiler
# make reference  write the manual's pages of keys, commands and the API, and the study's schema, anew

# A Python that driftlab has been tried with, or else any that is new enough.
python_if = $(shell for python in python3 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(not $(1))' 2>/dev/null && echo $$python && break; done)
PYTHON ?= $(or $(call python_if,11 <= sys.version_info.minor <= 13),$(call python_if,11 <= sys.version_info.minor))
# cuda12 or cuda13, as this machine's driver and GPUs need; or nothing.
CUDA := $(shell PYTHONPATH=kernels $(PYTHON) -m driftkernels.cards 2>/dev/null)
EXTRAS ?= $(CUDA)

comma := ,
WANTED := $(sort test $(filter docs,$(MAKECMDGOALS)) $(patsubst cuda,$(or $(CUDA),cuda13),$(subst $(comma), ,$(EXTRAS))))
STAMPS := $(addprefix .venv/installed/,$(WANTED))

# numba-cuda would mix the two compilers, so installing one removes the other.
OTHER_THAN_cuda12 := nvidia-nvvm nvidia-nvjitlink nvidia-cuda-nvrtc nvidia-cuda-runtime nvidia-cuda-cccl
OTHER_THAN_cuda13 := $(addsuffix -cu12,$(subst nvvm,cuda-nvcc,$(OTHER_THAN_cuda12)))
UNWANTED := $(strip $(foreach extra,$(WANTED),$(OTHER_THAN_$(extra))))

# Without stored bytecode, every job would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: all test docs install reference
.NOTPARALLEL:

all: install
	.venv/bin/snakemake --cores all --logger driftlab

# The tests fill the cores side by side, so the waiting threads of OpenBLAS would only slow them.
test: install
	OPENBLAS_NUM_THREADS=1 .venv/bin/pytest --numprocesses auto --maxprocesses 16 --dist loadfile

install: $(STAMPS)

docs: install
	.venv/bin/sphinx-build --fresh-env --fail-on-warning --conf-dir docs/site --doctree-dir build/doctrees . build/site

reference: install
	.venv/bin/python -m driftlab.reference

# pip would compile on one core, and the packages' own tests too.
$(STAMPS): pyproject.toml constraints.txt | .venv/bin/pip
	$(if $(UNWANTED),rm -f .venv/installed/cuda* && .venv/bin/python -m pip uninstall --yes -qq $(UNWANTED))
	.venv/bin/python -m pip install --no-compile --constraint constraints.txt --editable '.[$(subst $() ,$(comma),$(WANTED))]'
	-.venv/bin/python -m compileall -q -j 0 -x /tests/ .venv/lib kernels workflow/driftlab
	@mkdir -p .venv/installed && touch $(STAMPS)

.venv/bin/pip:
	$(or $(PYTHON),$(error driftlab needs Python 3.11 or later; install it, or name it with PYTHON=PATH)) -m venv .venv
