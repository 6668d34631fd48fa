# What the groups share. A group's `run` sources this, and is then in the project's root.
set -euo pipefail
interop=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cd "$interop/../.."
target=${CARGO_TARGET_DIR:-$PWD/target}
bin=$target/debug
# Installed peers outlive a run, and stay out of the source tree.
installed=${ACK_INTEROP_DIR:-$target/interop}
mkdir -p "$installed"

# Builds every program of the workspace into $bin, with the features that `cargo test` uses.
build() { cargo build --quiet --workspace --all-targets; }

# need COMMAND PACKAGE...: installs Debian packages unless the command is there.
need() {
  command -v "$1" >/dev/null && return
  local sudo=; [ "$(id -u)" = 0 ] || sudo=sudo
  $sudo apt-get update -qq
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${@:2}" >/dev/null
}

free_port() { python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'; }

postgres_bin() { dirname -- /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1; }
# PostgreSQL does not run as root.
as_postgres() { if [ "$(id -u)" = 0 ]; then runuser -u postgres -- "$@"; else "$@"; fi; }
give_to_postgres() { [ "$(id -u)" != 0 ] || chown postgres "$1"; }
# postgres PROGRAM ARGUMENT...: runs one of its programs on $scratch/data.
postgres() { (cd "$scratch" && as_postgres "$(postgres_bin)/$1" -D "$scratch/data" "${@:2}" >/dev/null); }
stop_postgres() { [ ! -f "$scratch/data/postmaster.pid" ] || postgres pg_ctl -m immediate stop; }

# Ends the part of a group that installs things, which is all that `run --needs-only` does.
needs_met() { [ -z "${ACK_NEEDS_ONLY:-}" ] || exit 0; }

# node_dir NAME [PARENT]: copies NAME from tests/interop, or from PARENT, to $installed/NAME, and
# installs its package.json there.
node_dir() {
  need npm nodejs npm
  local copy=$installed/$1
  mkdir -p "$copy"
  cp -r "${2:-$interop}/$1/." "$copy/"
  [ ! -f "$copy/package.json" ] || cmp -s "$copy/package.json" "$copy/installed.json" ||
    (cd "$copy" && npm install --silent --no-audit --no-fund && cp package.json installed.json)
}

# python_env NAME REQUIREMENT...: makes the virtual environment $installed/venv/NAME.
python_env() {
  need python3 python3 python3-venv
  local env=$installed/venv/$1
  [ "$(cat "$env/installed" 2>/dev/null)" = "${*:2}" ] && return
  python3 -m venv --clear "$env"
  "$env/bin/pip" install --quiet --no-compile --disable-pip-version-check "${@:2}"
  echo "${*:2}" >"$env/installed"
}

# Makes the environments a2a-0.3 and a2a-1: the official Python A2A clients, with Iron Book's packages.
a2a_envs() {
  local both=('pyjwt[crypto]==2.15.1' rfc8785==0.1.4 ironbook-sdk==0.3.3 ironbook-a2a-extension==0.0.4)
  python_env a2a-0.3 'a2a-sdk[grpc]==0.3.26' "${both[@]}"
  python_env a2a-1 'a2a-sdk[grpc]==1.4.1' "${both[@]}"
}

# conda_env NAME PACKAGE: installs a program from conda-forge in $installed/conda/NAME/bin.
conda_env() {
  local env=$installed/conda/$1
  [ "$(cat "$env/installed" 2>/dev/null)" = "$2" ] && return
  command -v micromamba >/dev/null || { echo "$1 comes from conda-forge; install micromamba" >&2; exit 1; }
  rm -rf "$env"
  micromamba create --quiet --yes --prefix "$env" --channel conda-forge "$2" >/dev/null
  echo "$2" >"$env/installed"
}
