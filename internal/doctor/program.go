package doctor

import (
	"bytes"
	"compress/gzip"
	"debug/pe"
	"encoding/binary"
	"io"

	"github.com/rackwake/rackwake/internal/site"
)

// headSize is enough of a file for archOf.
const headSize = 4096

func hasAt(head []byte, offset int, magic string) bool {
	return offset >= 0 && offset < len(head) && bytes.HasPrefix(head[offset:], []byte(magic))
}

// efiArch returns what an EFI program is for. It is empty for any other file.
func efiArch(head []byte) site.Arch {
	const pointer = 0x3c
	if !hasAt(head, 0, "MZ") || len(head) < pointer+4 {
		return ""
	}
	header := int(binary.LittleEndian.Uint32(head[pointer:]))
	if !hasAt(head, header, "PE\x00\x00") || len(head) < header+6 {
		return ""
	}
	switch binary.LittleEndian.Uint16(head[header+4:]) {
	case pe.IMAGE_FILE_MACHINE_AMD64:
		return site.AMD64
	case pe.IMAGE_FILE_MACHINE_ARM64:
		return site.ARM64
	}
	return "another processor"
}

// archOf returns what a kernel is for, or is empty. One for aarch64 is a bare image, that
// image gzipped, or an EFI program that unpacks it.
func archOf(head []byte) site.Arch {
	if packed, err := gzip.NewReader(bytes.NewReader(head)); err == nil {
		head, _ = io.ReadAll(io.LimitReader(packed, headSize)) // the stream is cut short
	}
	switch {
	case hasAt(head, 0x202, "HdrS"):
		return site.AMD64
	case hasAt(head, 0x38, "ARM\x64"):
		return site.ARM64
	}
	return efiArch(head)
}
