# shellcheck shell=bash
# For BASH_ENV: kills rackwake-act before each line of it that it has not come to before.
crash_if_new() {
  [[ $1 == */rackwake-act:* || $1 == */profile.sh:* ]] || return 0
  ! grep -qxF "$1" /run/crashes || return 0
  echo "$1" >>/run/crashes
  kill -KILL $$ $BASHPID
}

if [[ $0 == */rackwake-act ]]; then
  unset BASH_ENV
  touch /run/crashes
  set -o functrace
  trap 'crash_if_new "${BASH_SOURCE[0]}:$LINENO"' DEBUG
fi
