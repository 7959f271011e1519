package site

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rackwake/rackwake/internal/ipxe"
	"github.com/rackwake/rackwake/internal/mac"
)

// matching returns a parser of words, in any case, that match a pattern.
func matching(pattern, mend string) func(string) (string, error) {
	re := regexp.MustCompile(`^(?:` + pattern + `)$`)
	return func(s string) (string, error) {
		if s = strings.ToLower(s); !re.MatchString(s) {
			return "", errors.New(mend)
		}
		return s, nil
	}
}

const dnsLabel = `[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?`

var (
	parseName       = matching(`[a-z0-9][a-z0-9._-]{0,62}`, "use up to 63 letters, digits and . _ -, and start with a letter or digit")
	parseOSVersion  = matching(`\d{2,3}\.\d{8}\.[0-9a-z]{1,8}\.\d{1,4}`, "not a Fedora CoreOS release; pin one, as in 44.20260707.3.1")
	parseKubernetes = matching(`v?1\.\d{1,3}\.\d{1,3}(?:[-+][0-9a-z.+-]{1,32})?`, "give a whole version, as in v1.34.1")
	parseDNSName    = matching(dnsLabel+`(?:\.`+dnsLabel+`)*`, "not a host name; use letters, digits and hyphens between dots, as in node1.example.com")
)

func parseDomain(s string) (string, error) {
	const hostNameMax = 64 // Linux's
	if s = strings.TrimSuffix(s, "."); len(s) > hostNameMax {
		return "", fmt.Errorf("Linux allows a host name %d characters; shorten it", hostNameMax) //nolint:staticcheck // a proper noun
	}
	return parseDNSName(s)
}

// ParseHost reads a host name or an IP address.
func ParseHost(s string) (string, error) {
	if addr, err := netip.ParseAddr(s); err == nil && addr.Zone() == "" {
		return addr.String(), nil
	}
	return parseDNSName(strings.TrimSuffix(s, "."))
}

// oneOf returns a parser of the given words, in any case.
func oneOf[T ~string](words ...T) func(string) (T, error) {
	return func(s string) (T, error) {
		if word := T(strings.ToLower(s)); slices.Contains(words, word) {
			return word, nil
		}
		return "", fmt.Errorf("write one of %v", words)
	}
}

var archWords = map[string]Arch{"x86_64": AMD64, "x86-64": AMD64, "amd64": AMD64, "aarch64": ARM64, "arm64": ARM64}

func parseArch(s string) (Arch, error) {
	if arch, known := archWords[strings.ToLower(s)]; known {
		return arch, nil
	}
	return "", errors.New("write x86_64 or aarch64")
}

var trueWords, falseWords = []string{"true", "yes", "on", "1"}, []string{"false", "no", "off", "0"}

func parseBool(s string) (bool, error) {
	switch s = strings.ToLower(s); {
	case slices.Contains(trueWords, s):
		return true, nil
	case slices.Contains(falseWords, s):
		return false, nil
	}
	return false, errors.New("write true or false")
}

func parseApproval(s string) (Approval, error) {
	if yes, err := parseBool(s); err == nil && !yes {
		return ApproveNone, nil
	}
	return oneOf(approvals...)(s)
}

// ParseDuration reads a positive duration: Go's units, or whole days.
func ParseDuration(s string) (time.Duration, error) {
	s = strings.ToLower(strings.ReplaceAll(s, " ", ""))
	if days, err := strconv.ParseUint(strings.TrimSuffix(s, "d"), 10, 16); err == nil && strings.HasSuffix(s, "d") {
		s = strconv.FormatUint(24*days, 10) + "h"
	}
	if d, err := time.ParseDuration(s); err == nil && d > 0 {
		return d, nil
	}
	return 0, errors.New("give a time with its unit, as in 90m, 24h or 7d")
}

func parseMAC(s string) (mac.Addr, error) {
	addr, err := mac.Parse(s)
	if err == nil && (addr == mac.Addr{} || addr == mac.Addr{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}) {
		err = errors.New("no NIC has that address; copy the machine's own")
	}
	return addr, err
}

func parseIP(s string) (netip.Addr, error) {
	if addr, err := netip.ParseAddr(s); err == nil && addr.Is4() && (addr.IsGlobalUnicast() || addr.IsLinkLocalUnicast()) {
		return addr, nil
	}
	return netip.Addr{}, errors.New("not the IPv4 address of a host; write four numbers, without leading zeros or a /prefix, as in 192.0.2.10")
}

func parseCIDR(s string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		return prefix, errors.New("not a network; write an address and a prefix length, as in 192.0.2.0/24")
	}
	return prefix.Masked(), nil
}

// reservedArgs are the starts of the kernel arguments that decide what is booted
// and installed.
var reservedArgs = []string{"coreos.inst.", "coreos.live.rootfs_url", "ignition.", "initrd="}

// parseKernelArgs reads one or more arguments.
func parseKernelArgs(s string) ([]ipxe.Word, error) {
	if strings.ContainsAny(s, "\r\n") {
		return nil, errors.New("an argument cannot hold a line break; write a list")
	}
	if strings.Count(s, `"`)%2 != 0 {
		return nil, errors.New("the kernel would take all that follows for one argument; close the quote")
	}
	var words []ipxe.Word
	for arg := range strings.FieldsSeq(s) {
		word, err := ipxe.ParseWord(arg)
		if err != nil {
			return nil, err
		}
		// The kernel drops quotes, and takes - and _ in a name for the same.
		plain := strings.NewReplacer(`"`, "", "-", "_").Replace(strings.ToLower(arg))
		if slices.ContainsFunc(reservedArgs, func(start string) bool { return strings.HasPrefix(plain, start) }) {
			return nil, errors.New("only Rackwake sets this argument, since it decides what is booted or installed; remove it")
		}
		words = append(words, word)
	}
	return words, nil
}
