# shellcheck shell=bash
# What the set-up scripts share. They talk on stderr, and those that make
# something print its path, and nothing else, on stdout.

set -euo pipefail
shopt -s inherit_errexit

# shellcheck disable=SC2034 # It is for the scripts that source this.
scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/rackwake

# The release that the stand-in guest and the newer loaders come from: Debian 13.
debian_suite=trixie

say() { echo "==> $*" >&2; }

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# cached NAME BUILD... prints the cache's folder NAME. If there is none, it runs
# BUILD with an empty folder as its last argument. The folder gets its name only
# once BUILD has succeeded, so an interrupted build is never taken for a result.
cached() (
	local target=$cache/$1
	shift
	if [[ ! -d $target ]]; then
		mkdir -p "$cache"
		exec 9>"$target.lock"
		flock 9
	fi
	if [[ ! -d $target ]]; then
		rm -rf "$target.partial"
		mkdir "$target.partial"
		"$@" "$target.partial" >&2 9>&-
		mv "$target.partial" "$target"
	fi
	echo "$target"
)

# fingerprint prints a short hash of stdin, to name what was built from it.
fingerprint() { sha256sum | cut -c1-16; }

# quietly COMMAND... shows the command's output only if it fails.
quietly() {
	local output
	if ! output=$("$@" 2>&1); then
		tail -n 40 <<<"$output" >&2
		return 1
	fi
}

# bootstrap DIR OPTION... unpacks Debian into DIR with mmdebstrap. It uses this
# machine's Debian mirror and proxy. Where there is no such mirror, as on
# Ubuntu, mmdebstrap picks its own.
bootstrap() {
	local dir=$1 mirror option options=() sources=()
	shift
	while read -r option; do
		options+=("--aptopt=$option")
	done < <(apt-config dump --no-empty Acquire::http Acquire::https Acquire::Check-Date Acquire::Check-Valid-Until)
	# shellcheck disable=SC2016 # $(REPO_URI) is apt's own notation.
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | grep -E '^(http|mirror)' | sed -n 1p) || true
	if [[ -n $mirror ]]; then
		sources=("deb $mirror $debian_suite main")
	fi
	quietly mmdebstrap --keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
		"${options[@]}" "$@" "$debian_suite" "$dir" "${sources[@]}" </dev/null ||
		die "could not unpack Debian $debian_suite; see above. If apt found no key, install a debian-archive-keyring as new as Debian 12's or Ubuntu 24.04's."
}

# scratch_dir sets $scratch to a folder that goes when the shell exits. It is
# in /var/tmp because /tmp is often small, or mounted nodev or noexec.
scratch_dir() {
	scratch=$(mktemp -d /var/tmp/rackwake-build.XXXXXX)
	trap 'rm -rf --one-file-system "$scratch"' EXIT
	trap 'exit 1' INT TERM
	# apt downloads as a user of its own.
	chmod 755 "$scratch"
}
