# shellcheck shell=bash disable=SC2034 # It is for the scripts that source this.
# Where an installed disk's partitions start, in MiB. The last one, "root", follows
# the root image and takes the rest.
bios_start=1
efi_start=2
boot_start=4
image_start=32
