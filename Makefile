PYTHON ?= python3
BIN := .venv/bin
UV_INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt
BENCH := $(BIN)/prism bench --first-seed 1000
SCRIPT := PYTHONPATH=tests:tests/ros $(BIN)/python
TASKS := ball tray handover box
LAB := --config examples/lab
MESSAGES := $(wildcard prism_msgs/*.* prism_msgs/*/*.msg prism_msgs/*/*.srv prism_msgs/*/*.action)

.PHONY: install demo test test-library test-nodes lint benchmark constraints

install: .venv/.ros

demo: .venv/.planner
	$(BIN)/prism run ball

test: lint
	$(MAKE) --jobs 2 --output-sync test-library test-nodes

# The nodes keep time and spend much of it waiting, so the library's tests take only what they leave of the cores.
test-library: install
	nice -n 19 $(BIN)/pytest --quiet --numprocesses 2 --dist loadfile --ignore tests/ros

test-nodes: install
	$(BIN)/pytest --quiet tests/ros

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Every figure in docs/benchmarks.md, on an idle machine. It takes about four hours on two cores.
# PRISM_YCB names the folder of the YCB objects.
benchmark: install
	$(UV_INSTALL) --editable '.[peers]'
	$(BENCH) $(TASKS) --episodes 100 --out results/nominal
	$(BENCH) $(TASKS) --episodes 100 --conditions rough --out results/rough
	$(BENCH) $(TASKS) --set 'limits={velocity: 2, acceleration: 8, jerk: 60}'
	$(BENCH) $(TASKS) --set planner.optimizer=mppi
	$(BENCH) $(TASKS) --preset paper
	$(BENCH) $(TASKS) --preset paper --set planner.covariance=diagonal
	$(SCRIPT) benchmarks/arms.py
	$(SCRIPT) benchmarks/sensors.py
	$(BENCH) ball $(LAB)/cell.yaml $(LAB)/ball.yaml
	$(BENCH) handover $(LAB)/cell.yaml $(LAB)/handover.yaml
	$(BENCH) examples/push.py
	$(SCRIPT) benchmarks/lookahead.py cells --first-seed 3000
	$(SCRIPT) benchmarks/lookahead.py starts --first-seed 3000
	$(SCRIPT) benchmarks/lookahead.py moves --count 200 --first-seed 2000
	$(SCRIPT) benchmarks/lookahead.py unsolvable --first-seed 3000
	$(SCRIPT) benchmarks/objects.py ycb joints peg bin --first-seed 9000
	$(SCRIPT) benchmarks/objects.py shapes --count 5 --first-seed 9000
	$(SCRIPT) benchmarks/objects.py push --count 10 --first-seed 7000
	$(SCRIPT) benchmarks/many_objects.py
	$(SCRIPT) benchmarks/waits.py
	for task in TwoArmLift 'TwoArmLift --robot Panda' TwoArmPegInHole; do \
		examples/robosuite/run $$task --episodes 50 --first-seed 2000 || exit; \
	done
	examples/robosuite/run TwoArmHandover --episodes 50 --first-seed 3000
	examples/robosuite/run TwoArmTransport --episodes 50 --first-seed 3000
	$(SCRIPT) benchmarks/clutter.py --wall --first-seed 2000
	$(SCRIPT) benchmarks/clutter.py --wall --cloud --first-seed 2000
	$(SCRIPT) benchmarks/cloud_soak.py
	$(SCRIPT) benchmarks/clutter.py --moving --episodes 40 --first-seed 2000
	$(SCRIPT) benchmarks/clutter.py --moving --any-course --episodes 40 --first-seed 2000
	$(SCRIPT) benchmarks/stops.py $(TASKS) examples/steps/pot.yaml --first-seed 2000
	$(BENCH) box --config benchmarks/box_all_ones.yaml
	for search in bayes random; do \
		$(BIN)/prism tune box --config benchmarks/box_all_ones.yaml --search $$search --out results/$$search && \
		$(BENCH) box --episodes 50 --config results/$$search/weights.yaml || exit; \
	done
	$(SCRIPT) benchmarks/next_trial.py
	$(BIN)/prism reproduce --preset smoke --out results/paper
	$(SCRIPT) benchmarks/released.py
	$(SCRIPT) benchmarks/beside_judo.py
	$(BIN)/prism speed --backend cpu
	$(SCRIPT) benchmarks/gpu.py --backend mjx-jax --task ball --episodes 1 --samples 48 --seconds 1
	$(SCRIPT) benchmarks/scaling.py
	$(SCRIPT) benchmarks/projection.py
	$(SCRIPT) benchmarks/ros_real_time.py --episodes 1
	$(SCRIPT) benchmarks/faults.py
	$(SCRIPT) benchmarks/faults.py --task tray
	$(SCRIPT) benchmarks/soak.py

# Pins the newest versions that pyproject.toml allows, for every supported Python.
constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --extra dev --extra ros --extra robot --universal \
		--python-version 3.11 --no-header --no-annotate --output-file constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/.planner: pyproject.toml constraints.txt | $(BIN)/uv
	$(UV_INSTALL) --editable .
	touch $@

.venv/.ros: .venv/.planner $(MESSAGES)
	$(UV_INSTALL) --editable '.[dev,ros,robot]'
	$(UV_INSTALL) --reinstall-package prism-msgs ./prism_msgs ./scripts/tf2_msgs
	touch $@

.venv/robosuite/.installed: examples/robosuite/requirements.txt | .venv/.planner
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --no-deps --python $(@D)/bin/python --requirement $<
	touch $@
