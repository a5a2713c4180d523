# By default, the version in .python-version, or else a later one.
PYTHON ?= $(shell .ci/find-python $$(cat .python-version) --or-later)
VENV ?= .venv
# Settings for pip's build, such as -Csetup-args=-Dboundscheck=true.
BUILD_OPTIONS ?=
PYTEST_OPTIONS ?=

BIN := $(abspath $(VENV))/bin
SOURCES := pyproject.toml meson.build meson.options $(shell find src -type f -not -name '*.pyc')
PIP := $(BIN)/python -m pip --disable-pip-version-check --quiet
TEST_EXTRAS := extras["plot"] + extras["io"] + extras["dask"] + extras["test"]
export PATH := $(BIN):$(PATH)
MAKEFLAGS += --no-print-directory

# Installs the requirements that a Python expression lists, in terms of pyproject.toml's tables.
install_requirements = @$(BIN)/python -c 'import tomllib; \
  tables = tomllib.load(open("pyproject.toml", "rb")); project = tables["project"]; \
  extras = project["optional-dependencies"]; print(*$(1), sep="\n")' >$@.txt \
  && $(PIP) install --requirement $@.txt

# Installs fastda with the kernels of $(1), a value of instruction_sets in meson.options. The
# target $(2) installs dependencies while the kernels compile.
define install_fastda
@echo "Building fastda; the first time takes about a minute."
@$(MAKE) --jobs=2 $(VENV)/.wheel-$(1) $(VENV)/$(2)
@$(PIP) install --no-deps --force-reinstall $(VENV)/wheel-$(1)/*.whl
endef

.PHONY: demo test lint docs bench clean

demo: $(VENV)/.fastda
	$(BIN)/python examples/quickstart.py

test: $(VENV)/.extras
	$(BIN)/python -m pytest $(PYTEST_OPTIONS)

lint: $(VENV)/.linters
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint src/fastda/_kernels/*.pyx src/fastda/_kernels/*.px[di]
	$(BIN)/mypy

# From scratch, since Sphinx repeats no warning for a page that it has cached. MPLBACKEND would
# keep the tutorial's pictures off its page.
docs: $(VENV)/.sphinx
	rm -rf build/docs docs/api
	env -u MPLBACKEND $(BIN)/sphinx-build -M html docs build/docs --fail-on-warning --quiet
	@echo "The manual is at build/docs/html/index.html"

# These two variables would hold the peers to a slower BLAS kernel.
bench: $(VENV)/.peers
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks.side_by_side "$(ONLY)"

clean:
	rm -rf $(VENV) build dist docs/api

$(VENV)/.tools: .python-version
	@test ! -e $@ || rm -rf $(VENV)
	@python="$(PYTHON)" && test -n "$$python" && "$$python" -m venv $(VENV)
	$(call install_requirements,tables["build-system"]["requires"] + ["ninja"])
	@touch $@

$(VENV)/.dependencies: $(VENV)/.tools pyproject.toml
	$(call install_requirements,project["dependencies"])
	@touch $@

$(VENV)/.test-dependencies: $(VENV)/.tools pyproject.toml
	$(call install_requirements,project["dependencies"] + $(TEST_EXTRAS))
	@touch $@ $(VENV)/.dependencies

$(VENV)/.wheel-%: $(VENV)/.tools $(SOURCES)
	@rm -rf $(VENV)/wheel-$*
	@$(PIP) wheel --no-build-isolation --no-deps --wheel-dir $(VENV)/wheel-$* \
	  -Cbuild-dir=$(VENV)/build -Csetup-args=-Dinstruction_sets=$* $(BUILD_OPTIONS) .
	@touch $@

$(VENV)/.fastda: $(VENV)/.tools $(SOURCES)
	$(call install_fastda,widest,.dependencies)
	@touch $@

# The tests and benchmarks use every instruction set that the CPU supports.
$(VENV)/.extras: $(VENV)/.tools $(SOURCES)
	$(call install_fastda,supported,.test-dependencies)
	@touch $@ $(VENV)/.fastda

$(VENV)/.sphinx: $(VENV)/.fastda
	$(call install_requirements,extras["plot"] + extras["docs"])
	@touch $@

$(VENV)/.linters: $(VENV)/.extras
	$(PIP) install "ruff==0.17.*" "mypy==2.5.*" "cython-lint==0.22.*"
	touch $@

# A peer with no build for this platform is reported as not run.
$(VENV)/.peers: $(VENV)/.extras
	for peer in simsimd faiss-cpu scikit-learn-intelex ikpls; do $(PIP) install $$peer || true; done
	touch $@
