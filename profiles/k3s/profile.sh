# shellcheck shell=bash disable=SC2034 # The scripts that source this use them.
# Where k3s keeps things, and what this profile's scripts share.

export KUBECONFIG=/etc/rancher/k3s/k3s.yaml
data=/var/lib/rancher/k3s
dropins=/etc/rancher/k3s/config.yaml.d
# A machine that failed before it had a Node leaves this behind, and it would bar the successor.
node_secret_suffix=.node-password.k3s

# keep FILE writes stdin to a file that only root reads, whole or not at all.
keep() {
  mkdir -p "${1%/*}"
  (umask 077 && cat >"$1.new")
  sync "$1.new"
  mv "$1.new" "$1"
  sync "${1%/*}"
}

# read_server_token sets $ca_hash and $password. How k3s hashes a CA depends on
# the length of its chain, so the hash is taken from k3s and not made here.
read_server_token() {
  [[ $(<"$data/server/token") =~ ^K10([0-9a-f]{64})::server:(.+)$ ]] ||
    die "$data/server/token is not a server token with the CA's hash."
  ca_hash=${BASH_REMATCH[1]} password=${BASH_REMATCH[2]}
}
