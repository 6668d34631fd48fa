#!/usr/bin/env bash
# Runs cargo-semver-checks on the published crates, with all features, against the release.
#
# Left to itself, the tool compiles the dependencies anew for each crate and side. Here both sides
# are documented as JSON in the workspace's own build folder, and the tool only compares.
. "$(dirname "$0")/../lib.sh"
release=0d18dee
crates=(ack-tower ack-axum ack-services)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/source" "$work/released" "$work/current"
git archive $release | tar -xmC "$work/source"

# JSON is an unstable output. The switch is for rustdoc alone, since build scripts react to it.
printf '#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc "$@"\n' >"$work/rustdoc"
chmod +x "$work/rustdoc"
flags="-Z unstable-options --output-format json --document-private-items --document-hidden-items --cap-lints allow"

document() { # SIDE CARGO_ARGS...
  # Cargo does not know of the JSON, so a flag that is never the same makes it run rustdoc.
  RUSTDOC=$work/rustdoc RUSTDOCFLAGS="$flags --cfg $1_$$" \
    cargo doc --quiet --locked --workspace --all-features --no-deps --lib --target-dir "$target" "${@:2}"
  for crate in "${crates[@]}"; do mv "$target/doc/${crate/-/_}.json" "$work/$1/$crate.json"; done
}
document current
# With a wrapper, cargo keeps the released crates' build apart from that of the current ones.
RUSTC_WORKSPACE_WRAPPER=env document released --manifest-path "$work/source/Cargo.toml"

features() { awk '/^\[/ { on = /^\[features/ } on && /^[a-z].* = / { print $1 }' "$1/Cargo.toml" | sort; }
for crate in "${crates[@]}"; do
  echo "$crate against $release"
  "$installed/semver/bin/cargo-semver-checks" semver-checks --release-type minor \
    --baseline-rustdoc "$work/released/$crate.json" --current-rustdoc "$work/current/$crate.json"
  gone=$(comm -23 <(features "$work/source/$crate") <(features "$crate"))
  [ -z "$gone" ] || { echo "$crate has lost features:" $gone >&2; exit 1; }
done
