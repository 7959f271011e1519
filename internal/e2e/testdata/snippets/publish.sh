#!/bin/bash
# Makes up a token and publishes it. The test has to know the token to search
# for it, so it also goes to this machine's console.
set -euo pipefail

token=$(openssl rand -hex 24)
echo "<2>e2e-token: $token" >/dev/kmsg
rackwake-publish worker <<<"$token"
