// Package mac owns the Ethernet address that identifies a machine, and the ways
// that people spell it.
package mac

import (
	"bytes"
	"encoding/hex"
	"errors"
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
	groups := make([]string, 0, len(Addr{}))
	for group := range strings.FieldsFuncSeq(s, isSeparator) {
		groups = append(groups, group)
	}
	var a Addr
	digits := make([]byte, 0, 2*len(a))
	for _, group := range groups {
		if len(groups) == len(a) && len(group) == 1 {
			digits = append(digits, '0')
		} else if len(group)*len(groups) != 2*len(a) || len(group)%2 != 0 {
			return Addr{}, errSpelling
		}
		digits = append(digits, group...)
	}
	if n, err := hex.Decode(a[:], digits); err != nil || n != len(a) {
		return Addr{}, errSpelling
	}
	return a, nil
}

func isSeparator(r rune) bool {
	return r == ':' || r == '-' || r == '.' || r == ' ' || r == '\t'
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
	return a.spell(':')
}

// Hyphens spells a as iPXE's hexhyp does, which needs no escaping in a URL.
func (a Addr) Hyphens() string {
	return a.spell('-')
}

func (a Addr) spell(separator byte) string {
	text := make([]byte, 0, 3*len(a))
	for i := range a {
		text = append(hex.AppendEncode(text, a[i:i+1]), separator)
	}
	return string(text[:len(text)-1])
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
