# shellcheck shell=bash
# What every script of a Kubernetes profile starts with. The profile's own
# profile.sh, beside this file, exports KUBECONFIG for a controller's kubectl, and
# sets etcd_ca, etcd_cert and etcd_key if it leaves etcd's members to us. It sets
# node_secret_suffix if each Node has a Secret in kube-system that must go with it.

set -euo pipefail
shopt -s inherit_errexit

dir=${RACKWAKE_DIR:-/etc/rackwake}
lib=${BASH_SOURCE[0]%/*}

die() {
  printf '%s\n' "$@" >&2
  exit 1
}

# fail_with_log UNIT MESSAGE ends the script. A report holds ten lines at most,
# and loses its start if it is long, so the message comes last.
fail_with_log() {
  journalctl --boot --unit "$1" --lines 6 --output cat --no-pager --quiet | cut -c1-180 >&2 || true
  die "$2 See journalctl -u $1."
}

# A step is marked only after all that it wrote is on the disk.
passed() { [[ -e $dir/steps/$1 ]]; }
pass() {
  sync
  mkdir -p "$dir/steps"
  touch "$dir/steps/$1"
  sync "$dir/steps" "$dir"
}

# once STEP COMMAND... runs a command, unless it has run to its end before.
once() {
  if ! passed "$1"; then
    "${@:2}"
    pass "$1"
  fi
}

kube() { kubectl --request-timeout 30s --cache-dir /run/rackwake-kubectl "$@"; }

# node_address prints the address that Rackwake knows this machine by. Joiners
# are sent to it, and a retired etcd member is found by it.
node_address() {
  local server
  read -r server <"$dir/url"
  server=${server#https://}
  server=${server%:*}
  if [[ ! $server =~ ^[0-9.]+$ ]]; then
    read -r server _ < <(getent ahostsv4 "$server") || die "The Rackwake server's name has no IPv4 address."
  fi
  ip -json route get "$server" | jq -er '.[0].prefsrc'
}

# shellcheck source=/dev/null
. "$lib/profile.sh"
