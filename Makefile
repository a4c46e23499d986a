.DEFAULT_GOAL := help
TARGET ?= $(or $(CARGO_TARGET_DIR),target)
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
ARCHIVE = fonds-$(VERSION)-$(shell rustc --print host-tuple)
SEEDS ?= 10000
RECORDS ?= 324000

.PHONY: help build demo test test-servers lint simulate bench release

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed 's/:.*## /\t/' | expand -t 16

build:
	cargo build --locked --workspace

demo: ## Load the example catalogue, and show a merge, a tree and a faceted search
	cargo build --locked --profile demo --package fonds --no-default-features
	@examples/demo $(TARGET)/demo/fonds

test: ## Run every test that needs only Rust
	cargo test --locked --workspace

test-servers: ## Run the tests on OpenSearch, S3 and SQS; use `local/with-servers make test-servers`
	cargo test --locked --workspace -- --ignored $(if $(FONDS_SAMPLES),,--skip samples)
	@$(if $(FONDS_SAMPLES),,echo "FONDS_SAMPLES is not set, so the tests on real samples were left out.")

lint: ## Check the Rust's format, and run clippy
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --package fonds --no-default-features -- -D warnings

simulate: ## Run the fault simulation on SEEDS seeds, from FROM
	cargo build --locked --release --workspace
	$(TARGET)/release/lab simulate --seeds $(SEEDS) $(if $(FROM),--from $(FROM))

bench: ## Run the benchmarks on RECORDS records
	cargo build --locked --release --workspace
	local/install
	FONDS_OPENSEARCH_HEAP=2g local/with-servers $(TARGET)/release/lab bench --records $(RECORDS) $(BENCH)

release: ## Build an archive of the command in dist/
	cargo build --locked --release --package fonds
	rm -rf dist/$(ARCHIVE) && mkdir -p dist/$(ARCHIVE)
	cp -R $(TARGET)/release/fonds README.md CHANGELOG.md CONTRIBUTING.md LICENSE docs examples dist/$(ARCHIVE)
	tar -C dist -czf dist/$(ARCHIVE).tar.gz $(ARCHIVE)
	@echo dist/$(ARCHIVE).tar.gz

include make/stack.mk
include make/site.mk
