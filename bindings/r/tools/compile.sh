#!/bin/sh
# Builds the Rust part: from the sources that a tarball carries, or else from the checkout.
# LATENTCHECK_PROFILE=dev builds sooner, and runs slower.
set -eu
PATH="$PATH:$HOME/.cargo/bin"
cargo --version || { echo "latentcheck needs Rust: see https://rustup.rs" >&2; exit 1; }
rustc --version
here=$PWD
if [ -f ../tools/sources.tar.xz ]; then
  trap 'cd "$here"; rm -rf build' EXIT
  mkdir -p build
  cd build
  tar -xf ../../tools/sources.tar.xz
else
  cd ../../..
fi
profile=${LATENTCHECK_PROFILE:-release}
cargo build --locked --package latentcheck-r --profile "$profile"
[ "$profile" != dev ] || profile=debug
cp "${CARGO_TARGET_DIR:-target}/${CARGO_BUILD_TARGET:-}/$profile/liblatentcheck_r.a" "$here"
