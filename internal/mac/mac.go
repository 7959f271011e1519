// Package mac owns the Ethernet address that identifies a machine, and the ways
// that people spell it.
package mac

import (
	"bytes"
	"encoding/hex"
	"errors"
	"net"
	"regexp"
	"strings"
)

// An Addr is an Ethernet address. Unlike net.HardwareAddr it can key a map.
type Addr [6]byte

var errSpelling = errors.New("not a MAC address; write six hex pairs, as in 52:54:00:a1:9c:ae")

// Parse reads an address in either case: pairs split by colons, hyphens or
// spaces (whose leading zero may be missing, as arp prints them), a switch's
// groups of four or six, or twelve bare digits.
func Parse(s string) (Addr, error) {
	groups := strings.FieldsFunc(s, func(r rune) bool { return strings.ContainsRune(":-. \t", r) })
	var a Addr
	for i, group := range groups {
		if len(groups) == len(a) && len(group) == 1 {
			groups[i] = "0" + group
		}
		if len(groups[i])*len(groups) != 2*len(a) || len(groups[i])%2 != 0 {
			return Addr{}, errSpelling
		}
	}
	if n, err := hex.Decode(a[:], []byte(strings.Join(groups, ""))); err != nil || n != len(a) {
		return Addr{}, errSpelling
	}
	return a, nil
}

var spellings = regexp.MustCompile(`\b(?:[[:xdigit:]]{1,2}(?:[:-][[:xdigit:]]{1,2}){5}|[[:xdigit:]]{4}(?:[.-]?[[:xdigit:]]{4}){2})\b`)

// FindAll returns what looks like an address in a file that cannot be parsed.
func FindAll(text []byte) []Addr {
	var found []Addr
	for _, word := range spellings.FindAll(bytes.ReplaceAll(text, []byte{0}, nil), -1) { // it may be UTF-16
		if a, err := Parse(string(word)); err == nil {
			found = append(found, a)
		}
	}
	return found
}

func (a Addr) String() string {
	return net.HardwareAddr(a[:]).String()
}

// Hyphens spells a as iPXE's hexhyp does, which needs no escaping in a URL.
func (a Addr) Hyphens() string {
	return strings.ReplaceAll(a.String(), ":", "-")
}

// MarshalText implements encoding.TextMarshaler.
func (a Addr) MarshalText() ([]byte, error) {
	return []byte(a.String()), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Addr) UnmarshalText(text []byte) (err error) {
	*a, err = Parse(string(text))
	return err
}
