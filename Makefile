.DEFAULT_GOAL := help
.PHONY: help build install dist demo test test-short test-race test-scale test-kafka test-kafka-short test-redpanda test-upgrade sim sim-live drill bench kafka lint lint-other govulncheck clean

BIN ?= bin
PREFIX ?= $(HOME)/.local
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LDFLAGS = -X github.com/duebell/duebell/internal/telemetry.version=$(VERSION) $(if $(RELEASE),-s -w)
LINTER := .cache/bin/golangci-lint

# The programs are static, and what is tested and measured is what ships.
export CGO_ENABLED ?= 0

# One suite at a time, since each starts a broker, and never from the test
# cache, which cannot see the broker.
BROKER_TEST := go test -count=1 -p 1 -parallel 8 -timeout 45m
BROKER_SUITES = $$(go list ./test/... | grep -Ev '/test/(drill|receiver|sim|upgrade)(/|$$)')

# KAFKA=3.9 picks that version for every target that starts Apache Kafka.
KAFKA := $(DUEBELL_TEST_KAFKA)
export DUEBELL_TEST_KAFKA := $(KAFKA)

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build processor, retry-router and duebell into bin/
	go build $(if $(RELEASE),-trimpath) -ldflags '$(LDFLAGS)' -o '$(BIN)/' ./cmd/processor ./cmd/retry-router ./cmd/duebell

install: ## Install the three programs in ~/.local/bin (PREFIX=/usr/local)
	@$(MAKE) -s build BIN='$(DESTDIR)$(PREFIX)/bin'
	@echo 'Installed processor, retry-router and duebell in $(DESTDIR)$(PREFIX)/bin'

dist: ## Build static archives for Linux and macOS into dist/ (VERSION=v1.0.0)
	tools/dist dist '$(or $(VERSION),devel)' $(PLATFORMS)

demo: ## Send sample reminders through an embedded stack (needs only Go)
	go build -ldflags '$(LDFLAGS)' -o '$(BIN)/' ./cmd/duebell
	'$(BIN)/duebell' dev --demo

# Linking is most of the cost, so the suites that skip every test under -short are left out.
# More packages run at once than there are cores, since the slowest mostly wait for timers.
UNIT_PACKAGES = $$(go list ./... | grep -Ev '/(examples|test/(broker|browser|e2e))(/|$$)')
test-short: ## Run the unit tests and a few simulated seeds (needs only Go)
	go test -short -count=1 -p 6 -parallel 8 $(UNIT_PACKAGES)

test: ## Run the unit and end-to-end tests, on the embedded broker (needs only Go)
	go test -count=1 -parallel 8 ./...

# The engine and the store's model test have one goroutine, and under the detector they outlast all the rest.
test-race: ## Run the tests in internal/ under the race detector (needs a C compiler)
	CGO_ENABLED=1 go test -race -vet=off -count=1 -parallel 8 -skip IndexesEqualAFullScan $$(go list ./internal/... | grep -v '/engine$$') $(ARGS)

# tests_in is a pattern for the tests in some files, so that a new or renamed one stays in its set.
tests_in = ^($(shell sed -n 's/^func \(Test[A-Za-z0-9]*\).t .*/\1/p' $(1) | paste -s -d '|' -))$$

SCALE_FILES = $(shell grep -rlE --include='*_test.go' '^//go:build scale( |$$)' ./internal ./test/e2e)
test-scale: ## Run the tests with a million reminders, on the embedded broker
	go test -tags scale -count=1 -p 1 -timeout 30m -run '$(call tests_in,$(SCALE_FILES))' $(sort $(dir $(SCALE_FILES))) $(ARGS)

test-kafka: ## Run the broker suites on Apache Kafka 4.4, or KAFKA=3.9 (needs Java 17 and Maven)
	DUEBELL_TEST_BROKER=kafka $(BROKER_TEST) $(BROKER_SUITES)

# Kafka 3.9 takes the same path through a transaction as Redpanda.
SHORT_FILES := test/broker/*_test.go $(patsubst %,test/e2e/%_test.go,fence restore unknown)
test-kafka-short: ## Run the tests of transactions, the fence, restore and takeover on Kafka 3.9
	DUEBELL_TEST_BROKER=kafka DUEBELL_TEST_KAFKA=$(or $(KAFKA),3.9) $(BROKER_TEST) \
		-run '$(call tests_in,$(SHORT_FILES))|Survivor|RollingRestart' ./test/broker ./test/e2e

# Without -v, a suite that skipped every test would print only "ok".
test-redpanda: ## Run the broker suites on Redpanda (needs Docker, or skips)
	DUEBELL_TEST_BROKER=redpanda $(BROKER_TEST) -v -tags redpanda $(BROKER_SUITES)

test-upgrade: ## Roll each release to this build on Apache Kafka (DUEBELL_TEST_BROKER=embedded)
	DUEBELL_TEST_BROKER=$(or $(DUEBELL_TEST_BROKER),kafka) $(BROKER_TEST) -parallel 16 -tags upgrade ./test/upgrade $(ARGS)

sim: ## Simulate 5,000 seeds of crashes and rebalances (ARGS='-seed 5001')
	go test ./test/sim -count=1 -timeout 4h -tags mutants -run 'Promises|Reboot' -v -seeds 5000 $(ARGS)

sim-live: ## Simulate 2,000 seeds of faults that never end (ARGS='-seed 2001')
	go test ./test/sim -count=1 -timeout 4h -tags mutants -run 'KeepMoving|Stalls' -v -lasting-seeds 2000 $(ARGS)

drill: ## Break real processes on real Kafka and judge the result (ARGS='--help')
	go build -o .cache/bin/ ./test/drill
	exec .cache/bin/drill $(ARGS)

bench: ## Measure against the speed targets and four peers (ARGS='--help')
	go run -C bench . $(ARGS)

kafka: ## Run Apache Kafka on 127.0.0.1:9092 (KAFKA=3.9 ARGS='--port 19092 --nodes 3')
	go build -o .cache/bin/ ./test/broker/cmd/kafka
	exec .cache/bin/kafka $(ARGS)

lint: $(LINTER) ## Check the Go code's formatting, common mistakes and the import rule
	$(LINTER) run ./...
	cd bench && ../$(LINTER) run ./...

lint-other: ## Check the shell, JavaScript, Java and Python (needs ShellCheck, Node.js 20, Maven, Python)
	shellcheck .ci/run tools/dist tools/web/check redpanda/setup.sh
	tools/web/check
	cd bench/peers/bullmq && npm ci --ignore-scripts --no-audit --no-fund && npm run check
	mvn -B -q -f bench/peers/spring/pom.xml compile
	python3 -m venv .cache/ruff && .cache/ruff/bin/pip install --quiet --disable-pip-version-check ruff==0.17.8
	.cache/ruff/bin/ruff check --no-cache test/e2e/testdata/python

govulncheck: ## Look for known vulnerabilities in the code that the programs reach
	go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 $(ARGS) ./cmd/...

$(LINTER): tools/go.mod tools/go.sum
	go build -C tools -o ../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint
	@touch $@

clean: ## Remove bin/, dist/, the built linter and the downloaded Kafka
	rm -rf bin dist .cache
