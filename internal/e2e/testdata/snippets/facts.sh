#!/bin/bash
# Describes the machine in one line of JSON. It goes through the kernel's log,
# which reaches the console in one piece.
set -euo pipefail

file=/etc/rackwake/join-token
hash='' mode='' logged=false
if [[ -e $file ]]; then
	token=$(<"$file")
	hash=$(printf %s "$token" | sha256sum)
	mode=$(stat --format=%a "$file")
	if [[ $(journalctl --output=export | tr -d '\0') == *"$token"* ]]; then
		logged=true
	fi
fi

firmware=BIOS
if [[ -d /sys/firmware/efi ]]; then
	firmware=UEFI
fi

facts=$(ip -json -4 address show scope global | jq --compact-output \
	--arg hostname "$HOSTNAME" --arg firmware "$firmware" \
	--arg tokenHash "${hash%% *}" --arg tokenMode "$mode" --argjson tokenInJournal "$logged" \
	--arg snippets "$(cd /etc/e2e/snippets && echo *)" \
	'$ARGS.named + {address: first(.[].addr_info[].local | values)}')
echo "<2>e2e-facts: $facts" >/dev/kmsg
