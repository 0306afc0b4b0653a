# `make help` lists the targets.
export CGO_ENABLED := 0
# For tests too, so that they and the binary share what is compiled.
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath

BINARY  := bin/labeltide
STREAMS ?= ../shared/streams
VENV    ?= .venv
TOOLS   ?= $(CURDIR)/bin

LINTER_VERSION := 2.12.2
LINTER_HOME    := $(TOOLS)/golangci-lint-$(LINTER_VERSION)
LINTER         := $(LINTER_HOME)/bin/golangci-lint

.PHONY: build demo test test-slow test-native test-operator crash-test soak test-arm64 race fuzz lint generate fixtures bench gpu-check help

build: ## build bin/labeltide
	go build -o $(BINARY) ./cmd/labeltide

include native.mk package.mk

demo: build ## run the daemon on a built-in sample feed
	$(BINARY) serve --demo

test: ## run the quick tests; they need only Go
	go test -short -parallel 8 ./...

test-slow: ## run the packages that have slow tests, with those: crashes, clusters and bulk
	go test -timeout 20m -parallel 8 $$(grep -rl --include='*_test.go' 'slow\.Test(' . | xargs dirname | sort -u)

test-native: provide ## run the tests of CUDA, llama.cpp and real models; none may skip
	$(NATIVE_ENV) go test -count 1 -run 'Real|CUDA' ./native ./hub/... ./daemon ./cmd/...
	$(NATIVE_ENV) go test -count 1 ./kernels/... ./learn/han ./learn/encoder/bert

test-operator: package $(TOOLS)/nats $(VENV)/has-clients ## test the packages, units, dashboard and real clients; needs chromium, systemd, promtool and rpm
	PATH=$(TOOLS):$(abspath $(VENV))/bin:$$PATH LABELTIDE_TEST_TOOLS=1 go test -count 1 -run Tool ./systemd ./daemon

crash-test: ## kill, stall and starve daemons and NATS servers under load; the full disk needs root
	LABELTIDE_TEST_THOROUGH=1 go test -count 1 -timeout 30m -parallel 8 -run Crash ./cmd/labeltide

soak: build ## run 20M records through a daemon, and fail unless memory, goroutines and disk level off
	go run ./bench -binary $(BINARY) -streams $(STREAMS) -only '^soak$$'

test-arm64: ## run the tests of the kernels and BERT for arm64; needs qemu-user
	GOARCH=arm64 go test -short -exec 'qemu-aarch64 -L /usr/aarch64-linux-gnu' -run 'Reference/cpu/neon|PyTorch/cpu/neon' ./kernels/... ./learn/encoder/bert

# These are slow because of how much they send or store.
BULKY := DiskBudget|FullBudget|FullInput|LevelsOff|FlippedBit|Released
race: ## run the tests of what is concurrent under the race detector; needs a C compiler
	CGO_ENABLED=1 go test -race -timeout 20m -parallel 4 -skip '$(BULKY)' ./daemon/... ./ingest/... ./state/...
	CGO_ENABLED=1 GORACE=halt_on_error=1 go test -race -run 'UnderSystemd|InACluster|LearnerThatWasPaused' ./cmd/labeltide
	CGO_ENABLED=1 go test -race -run 'Immutable|Cores|Parallel' ./learn/encoder/bert ./learn/method/... ./kernels/...

FUZZTIME ?= 10s
fuzz: ## fuzz each parser for FUZZTIME
	@set -e; grep -ro --include='*_test.go' '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ name; do \
		go test "$$(dirname "$$file")" -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s; done

lint: $(LINTER) $(VENV)/has-clients $(CUDA)/installed ## run the linters and type checkers; needs micromamba, npm, shellcheck, clang-tidy-16 and clang-format-16
	go vet ./...
	GOARCH=arm64 go vet ./...
	$(LINTER) run ./...
	cd kernels/gen && go vet ./... && $(LINTER) run ./...
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	cd daemon/dashboard && npm ci --silent && npm run --silent lint
	shellcheck .ci/run $$(git ls-files '*.sh')
	clang-format-16 --dry-run --Werror $(CUDA_SOURCE) $(EMULATOR_SOURCE)
	clang-tidy-16 --quiet kernels/cuda/emulator/emulator.cpp -- $(EMULATOR_FLAGS)

generate: ptx ## write the assembly from kernels/gen, and the PTX
	go generate ./kernels/... ./learn/...

fixtures: $(VENV)/installed ## write the HAN's and BERT's test fixtures with PyTorch
	PYTHONPATH=. $(VENV)/bin/python -B learn/han/testdata/pytorch.py
	PYTHONPATH=. $(VENV)/bin/python -B learn/encoder/bert/testdata/pytorch.py

bench: build $(VENV)-embedding/installed $(LIBLLAMA) $(TEST_GGUFS) $(GGUF)/flan-t5-base-q8_0.gguf ## measure beside the peers, on the streams in STREAMS; ONLY=pattern picks some
	LABELTIDE_LIBLLAMA=$(LIBLLAMA) PYTHONPATH=$(LLAMA_SOURCE) go run ./bench -gguf $(GGUF) -binary $(BINARY) -python $(VENV)/bin/python \
		-embedding-python $(VENV)-embedding/bin/python -streams $(STREAMS) -only '$(ONLY)'

# Options of systemd/bundle.sh. With none, it brings cuBLAS and llama.cpp's CUDA build.
GPU_CHECK_LIBRARIES ?=
CHECK_LLM           := $(GGUF)/flan-t5-small-q8_0.gguf
gpu-check: $(CHECK_LLM) ## bundle bin/gpu-check.tar.gz: on a GPU box, unpack it and run gpu-check/run.sh
	rm -rf bin/gpu-check && mkdir -p bin/gpu-check/lib
	systemd/bundle.sh $(GPU_CHECK_LIBRARIES) -m sentence-transformers/all-MiniLM-L6-v2 -m $(CHECK_LLM) bin/gpu-check/bundle.tar
	cd bin/gpu-check && tar -xf bundle.tar && mv labeltide-bundle/usr/bin labeltide-bundle/models . && mv labeltide-bundle/libraries lib/labeltide
	rm -r bin/gpu-check/bundle.tar* bin/gpu-check/labeltide-bundle
	go build -ldflags '-s -w' -o bin/gpu-check/bin/gpu-check ./bench/gpu
	cp bench/gpu/run.sh bin/gpu-check
	cp --parents bench/peers/gpu.py bench/peers/han.py bench/peers/timing.py bin/gpu-check
	tar --owner 0 --group 0 -czf bin/gpu-check.tar.gz -C bin gpu-check

help:
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 14

$(LINTER):
	micromamba create $(FORGE) -p $(LINTER_HOME) golangci-lint=$(LINTER_VERSION)

$(TOOLS)/nats:
	GOBIN=$(TOOLS) go install github.com/nats-io/natscli/nats@v0.5.0

$(VENV)/installed: bench/requirements.txt
$(VENV)-embedding/installed: bench/requirements-embedding.txt
$(VENV)/installed $(VENV)-embedding/installed:
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet -r $<
	touch $@

$(VENV)/has-clients: docs/clients/requirements.txt $(VENV)/installed
	$(VENV)/bin/pip install --quiet -r $<
	touch $@
