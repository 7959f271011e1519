package lab

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/rackwake/rackwake/internal/mac"
)

// nicSlot is the NIC's place on the PCI bus, by which a UEFI boot entry names it.
const nicSlot = 2

// putPXEFirst does to OVMF's variable store what an operator does in a
// firmware's set-up: it puts PXE over IPv4 first, and leaves the rest to follow,
// disks foremost. QEMU's bootindex would put all four kinds of network boot before
// the disk, and each that gets no answer takes a minute.
func putPXEFirst(store []byte, nic mac.Addr) error {
	path := slices.Concat(
		pathNode(2, 1, 8, 0xd0, 0x41, 0x03, 0x0a),                                  // the PCI root
		pathNode(1, 1, 2, 0, nicSlot),                                              // function and slot
		pathNode(3, 11, 33, slices.Concat(nic[:], make([]byte, 26), []byte{1})...), // Ethernet
		pathNode(3, 12, 23),                                                        // IPv4, by DHCP
		pathNode(0x7f, 0xff, 0),                                                    // the end
	)
	active := []byte{1, 0, 0, 0}
	entry := slices.Concat(binary.LittleEndian.AppendUint16(active, uint16(len(path))), ucs2("PXE"), path)
	variables := slices.Concat(globalVariable("Boot0100", entry), globalVariable("BootOrder", []byte{0x00, 0x01}))

	// The store for Secure Boot comes with its keys, and with a boot order to strike out.
	const (
		firstVariable = 0x64 // past the headers of the volume and of the store
		headerSize    = 60
		deleted       = 0x3c
	)
	free := store[min(firstVariable, len(store)):]
	for len(free) > headerSize && bytes.HasPrefix(free, []byte{0xaa, 0x55}) {
		if bytes.HasPrefix(free[headerSize:], ucs2("BootOrder")) {
			free[2] = deleted
		}
		size := headerSize + int(binary.LittleEndian.Uint32(free[36:])+binary.LittleEndian.Uint32(free[40:]))
		free = free[min(size+-size&3, len(free)):]
	}
	if !bytes.HasPrefix(free, bytes.Repeat([]byte{0xff}, len(variables))) {
		return errors.New("OVMF's variable store has no room: reinstall ovmf")
	}
	copy(free, variables)
	return nil
}

// pathNode is a node of a UEFI device path, whose data is padded with zeros to size.
func pathNode(kind, subkind, size byte, data ...byte) []byte {
	return slices.Concat([]byte{kind, subkind, 4 + size, 0}, data, make([]byte, int(size)-len(data)))
}

// globalVariable is a record of EDK II's store for authenticated variables.
func globalVariable(name string, data []byte) []byte {
	const (
		added      = "\xaa\x55\x3f\x00"
		attributes = "\x07\x00\x00\x00" // non-volatile, and always readable
		globalGUID = "\x61\xdf\xe4\x8b\xca\x93\xd2\x11\xaa\x0d\x00\xe0\x98\x03\x2b\x8c"
	)
	unsigned := make([]byte, 28) // no counter, time or key
	record := append([]byte(added+attributes), unsigned...)
	record = binary.LittleEndian.AppendUint32(record, uint32(len(ucs2(name))))
	record = binary.LittleEndian.AppendUint32(record, uint32(len(data)))
	record = slices.Concat(record, []byte(globalGUID), ucs2(name), data)
	return append(record, bytes.Repeat([]byte{0xff}, -len(record)&3)...)
}

func ucs2(ascii string) (text []byte) {
	for _, c := range []byte(ascii + "\x00") {
		text = append(text, c, 0)
	}
	return text
}
