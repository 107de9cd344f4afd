#!/bin/sh
# Runs the tests of both modules. Arguments go to go test.
set -eu
cd "$(dirname "$0")"
go test "$@" ./...

# Some adapters need PostgreSQL or Chromium, and go test names a skip only with -v.
log=$(mktemp)
trap 'rm -f "$log"' EXIT
if ! go -C adapters test -v "$@" ./... >"$log" 2>&1; then
	cat "$log"
	exit 1
fi
grep -E '^ok|skipping|skipped:|is not tested' "$log"
