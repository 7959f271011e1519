# shellcheck shell=bash
# Bootstrap tokens. They are kept only in the cluster, so every controller
# publishes the same one, and none publishes one that was deleted.
# shellcheck source=profiles/_kubernetes/lib.sh
. "${BASH_SOURCE[0]%/*}/lib.sh"

token_lifetime=3600

# newest_token KIND prints the token that lasts longest, if over half its life is left.
newest_token() {
  kube get --raw "/api/v1/namespaces/kube-system/secrets?labelSelector=rackwake/token=$1" |
    jq -c --argjson lifetime "$token_lifetime" '
      [.items[] | select(.metadata.deletionTimestamp | not) | .data | map_values(@base64d)
        | {token: "\(.["token-id"]).\(.["token-secret"])", expires: (try (.expiration | fromdate) catch 0)}]
      | max_by([.expires, .token]) | select(.expires > now + $lifetime / 2)'
}

# create_token KIND GROUP makes the Secret itself: the tools that would do it
# cannot label it. The token before it stays valid for the joins under way.
create_token() {
  head -c 1024 /dev/urandom | tr -dc a-z0-9 |
    jq -R --arg kind "$1" --arg group "$2" --argjson lifetime "$token_lifetime" '{
      apiVersion: "v1", kind: "Secret", type: "bootstrap.kubernetes.io/token",
      metadata: {namespace: "kube-system", name: "bootstrap-token-\(.[:6])", labels: {"rackwake/token": $kind}},
      stringData: {
        description: "Rackwake hands this to a \($kind)",
        "token-id": .[:6], "token-secret": .[6:22], expiration: (now + $lifetime | floor | todate),
        "usage-bootstrap-authentication": "true", "usage-bootstrap-signing": "true", "auth-extra-groups": $group
      }}' | kube create --validate=false --filename - >/dev/null
  echo "Made a new $1 token." >&2
}

# bootstrap_token KIND GROUP prints {"token", "expires"}, with the time in Unix seconds.
bootstrap_token() {
  local token
  token=$(newest_token "$1")
  if [[ -z $token ]]; then
    create_token "$1" "$2"
    token=$(newest_token "$1")
  fi
  printf '%s\n' "${token:?the new token is gone}"
}

# publish KIND sends the secret on stdin, which has "expires" for "ttl_seconds".
# It ends ten minutes early: five for its way to the server, five for a join.
publish() {
  local secret
  secret=$(jq -ce '.ttl_seconds = (.expires - now - 600 | floor) | del(.expires) | select(.ttl_seconds > 0)') ||
    die "There is no $1 secret that lasts long enough to publish."
  rackwake-publish "$1" <<<"$secret"
}
