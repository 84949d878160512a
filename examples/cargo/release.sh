#!/bin/sh
# Cargo has no step after linking, so a release is this script.
set -eu
cargo build --release
rivet auto target/release/collatz -o target/collatz -- '{}' 10000
