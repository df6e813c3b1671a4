#!/usr/bin/env bash
# Kills runs of the first release in every store, and has today's code finish them. The servers must be running.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
release=ea66129
dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
git archive "$release" | tar -x -C "$dir"
go build -C "$dir" -o haul ./cmd/haul
go test -C internal/test/chaos -count=1 -timeout 30m -run 'TestFaults/_(kill|lost)' -earlier "$dir/haul" "$@"
