# The front door. The build itself is CMake's: see CMakePresets.json.
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
VENV := build/venv
PEER := build/peer
DPSINTER := build/bin/dpsinter

# The wheel is built beside build/, at the same depth and with the compiler under the same name, so
# that ccache compiles each file only once.
export CCACHE_BASEDIR := $(CURDIR)
export PIP_DISABLE_PIP_VERSION_CHECK := 1

.PHONY: all setup configure demo test wheel lint sanitize peer peer-test bench bench-kernels
.PHONY: install-wheel pip-test dpgen-test torch-test gpu-check fixtures clean

all: configure
	cmake --build --preset release -j $(JOBS) --target dpsinter dpsinter_c deepmd_c

setup:
	@scripts/setup.sh

configure: setup
	cmake --preset release --log-level=WARNING $(CMAKE_FLAGS)

demo: all
	$(DPSINTER) compress -i examples/copper/model.pb -o build/copper.dps --data examples/copper/data \
	  --max-force-error 0.001 --report build/copper.html

test: configure
	@scripts/setup.sh test
	cmake --build --preset release -j $(JOBS)
	ctest --preset release -j $(JOBS)
	$(MAKE) install-wheel $(OTHER_LAMMPS)
	$(VENV)/bin/python -m pytest -q -n $(JOBS) tests/interfaces

$(VENV)/installed: scripts/requirements.txt
	@scripts/setup.sh
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r $<
	touch $@

# The package's plugin must run in the first of these and refuse the others. The last gets its own.
OTHER_LAMMPS := $(addprefix build/other-lammps/,2025.7.22.2.0 2025.7.22.0.2 2023.8.2.3.1)
$(OTHER_LAMMPS): | $(VENV)/installed
	$(VENV)/bin/pip install --quiet --no-deps --no-compile --target $@ lammps==$(notdir $@)

install-wheel: wheel
	$(VENV)/bin/pip install --quiet --force-reinstall --no-deps dist/dpsinter-*.whl

# auditwheel copies in the libraries that a plain Linux lacks.
wheel: setup $(VENV)/installed
	rm -f build-wheel/*.whl dist/dpsinter-*.whl
	CXX="$${CXX:-c++}" CMAKE_ARGS="$(CMAKE_FLAGS)" CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) \
	  $(VENV)/bin/pip wheel --no-deps --no-build-isolation --config-settings build-dir=build-wheel \
	  --wheel-dir build-wheel .
	PATH="$(CURDIR)/$(VENV)/bin:$$PATH" auditwheel repair --wheel-dir dist build-wheel/*.whl

pip-test: install-wheel
	$(VENV)/bin/python -m pytest -q -m from_source tests/interfaces

build/dpgen/installed:
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet dpgen==0.14.0
	touch $@

dpgen-test: install-wheel build/dpgen/installed
	$(VENV)/bin/python -m pytest -q -m dpgen tests/interfaces

lint: $(VENV)/installed
	@scripts/setup.sh lint
	JOBS=$(JOBS) scripts/lint.sh

# The largest cases are left to `make test`: they take the same paths, and minutes longer.
LARGE := ^Corpus|TenTypes|AHundredThousand|OnManyAtoms|^Search\.|BeatsRounding|^CudaFixtures
LARGE := $(LARGE)|ConvertKeeps|ComposeOnEveryFamily|GraphsMeetThe|DistillationRecovers
LARGE := $(LARGE)|AGuardDoesNotHide|TheEvidenceWarns|WorkThatCannotKeep|HoweverWideItsReach
LARGE := $(LARGE)|ModelDeviAgrees|EachReplacesItsOwn|EachIsSmallerIn|TransferWritesThe
LARGE := $(LARGE)|RefittingTheBias|GoWithoutLoss|TorchModelsMeet|AModelsHistoryReplays
LARGE := $(LARGE)|AStoppedRunGoesOn|PassesFamiliarAtoms|MoreIsKeptWithLess|ANewStudentLearns
LARGE := $(LARGE)|ForSixteenElements|WithoutTables/2|AgreeWithAGuard/2|ThroughFixedTables/[268]
LARGE := $(LARGE)|ATeacherWithAnotherOrder|ATransferThatChanges|IsTestedInConditions
sanitize:
	@scripts/setup.sh sanitize
	cmake --preset sanitize --log-level=WARNING $(CMAKE_FLAGS)
	cmake --build --preset sanitize -j $(JOBS)
	ctest --preset sanitize -j $(JOBS) -E '$(LARGE)'

peer: $(PEER)/installed

$(PEER)/installed: scripts/peer-requirements.txt
	@scripts/setup.sh
	python3 -m venv $(PEER)
	$(PEER)/bin/pip install --quiet -r $<
	touch $@

# The wheel is kept out of the peer's environment, where its plugin could answer to `deepmd`.
peer-test: all peer wheel
	rm -rf build/beside-peer
	$(PEER)/bin/pip install --quiet --no-deps --target build/beside-peer dist/dpsinter-*.whl
	$(PEER)/bin/python -m pytest -q tests/peer

torch-test: all peer
	$(PEER)/bin/python -m pytest -q tests/peer/test_torch_against_peer.py \
	  tests/peer/test_inputs_against_peer.py tests/peer/test_c_library_against_peer.py \
	  --deselect tests/peer/test_c_library_against_peer.py::test_tensors_and_the_dipole_modifier \
	  "tests/peer/test_training_against_peer.py::test_six_steps_from_the_same_weights[plain]"

bench: all peer install-wheel
	$(PEER)/bin/pip install --quiet nep-adapters==1.0.3
	$(PEER)/bin/python bench/compare.py $(BENCH_FLAGS)

bench-kernels: setup
	@scripts/setup.sh bench
	cmake --preset release --log-level=WARNING -B build/kernels -DDPSINTER_BENCHMARKS=ON -DDPSINTER_TESTS=OFF
	cmake --build build/kernels -j $(JOBS) --target bench_products
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE OMP_NUM_THREADS=1 build/kernels/bin/bench_products \
	  --benchmark_enable_random_interleaving --benchmark_repetitions=40 --benchmark_min_time=0.03 \
	  --benchmark_report_aggregates_only | grep _median

gpu-check: all
	cmake --build --preset release -j $(JOBS) --target test_cuda bench_card
	python3 bench/gpu/bundle.py

fixtures: peer
	$(PEER)/bin/python scripts/make_fixtures.py
	$(PEER)/bin/python scripts/make_system_fixtures.py
	$(PEER)/bin/python scripts/make_torch_fixtures.py
	$(PEER)/bin/python scripts/make_dpa4c_fixtures.py
	$(PEER)/bin/python scripts/make_head_fixtures.py

clean:
	rm -rf build build-wheel dist
