# `make help` lists the targets.
export CGO_ENABLED := 0

BINARY  := bin/labeltide
STREAMS ?= ../shared/streams
VENV    ?= .venv
TOOLS   ?= $(CURDIR)/bin
LINTER  := $(TOOLS)/golangci-lint

.PHONY: build demo test race fuzz lint generate fixtures bench help

build: ## build bin/labeltide
	go build -trimpath -o $(BINARY) ./cmd/labeltide

demo: build ## run the daemon on a built-in sample feed
	$(BINARY) serve --demo

test: ## run the tests; they need only Go
	go test -parallel 8 ./...

race: ## run the tests of what is concurrent under the race detector; needs a C compiler
	CGO_ENABLED=1 go test -race -parallel 8 ./daemon/... ./ingest/... ./state/...
	CGO_ENABLED=1 go test -race -run 'Immutable|Cores' ./learn/... ./kernels/...

FUZZTIME ?= 10s
fuzz: ## fuzz each parser for FUZZTIME
	@set -e; grep -ro --include='*_test.go' '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ name; do \
		go test "$$(dirname "$$file")" -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s; done

lint: $(LINTER) $(VENV)/installed ## run the linters and type checkers; needs shellcheck
	go vet ./...
	GOARCH=arm64 go vet ./...
	$(LINTER) run ./...
	cd kernels/gen && go vet ./... && $(LINTER) run ./...
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	shellcheck .ci/run

generate: ## write the assembly from kernels/gen
	go generate ./kernels

fixtures: $(VENV)/installed ## write the HAN's test fixture with PyTorch
	PYTHONPATH=. $(VENV)/bin/python -B learn/han/testdata/pytorch.py

bench: build $(VENV)/installed ## measure beside the peers, on the streams in STREAMS; ONLY=pattern picks some
	go run ./bench -binary $(BINARY) -python $(VENV)/bin/python -streams $(STREAMS) -only '$(ONLY)'

help:
	@grep -E '^[a-z]+:.*## ' Makefile | sed -E 's/:.*## /\t/' | expand -t 12

$(LINTER):
	GOBIN=$(TOOLS) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

$(VENV)/installed: bench/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r $<
	touch $@
