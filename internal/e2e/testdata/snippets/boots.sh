#!/bin/bash
# Counts this machine's boots in /etc and in /var, where a wipe would lose the
# count, and describes this boot in one line of JSON.
set -euo pipefail

echo boot | tee --append /etc/e2e-boots >>/var/e2e-boots
sync

firmware=BIOS
if [[ -d /sys/firmware/efi ]]; then
	firmware=UEFI
fi

facts=$(jq --null-input --compact-output --arg hostname "$HOSTNAME" --arg firmware "$firmware" \
	--arg cmdline "$(</proc/cmdline)" --arg var "$(findmnt --noheadings --output SOURCE /var)" \
	--argjson inEtc "$(wc -l </etc/e2e-boots)" --argjson inVar "$(wc -l </var/e2e-boots)" '$ARGS.named')
echo "<2>e2e-boot: $facts" >/dev/kmsg
