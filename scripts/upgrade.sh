#!/usr/bin/env bash
# Has today's code go on from the first release's watermarks, and finish its killed runs in every store. The servers must be running.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
release=ea66129
dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
git archive "$release" | tar -x -C "$dir"
go build -C "$dir" -o haul ./cmd/haul
go test ./internal/test/upgrade -count=1 -earlier "$dir/haul"
go test -C internal/test/chaos -count=1 -timeout 30m -run 'TestFaults/_(kill|lost)' -earlier "$dir/haul" "$@"
