package site

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/rackwake/rackwake/internal/problem"
)

// A BMC says how to reach a machine's management controller. It holds where the
// password is and never the password, so no snapshot or last good copy does.
type BMC struct {
	BMCAddress
	Username string
	// At most one of PasswordFile and PasswordEnv is set.
	PasswordFile FilePath
	PasswordEnv  string
	// With neither Pin nor CAFile, the host's CAs vouch for the certificate.
	Pin      Fingerprint
	CAFile   FilePath
	BootMode BootMode // empty unless a file says
	Place    problem.Place
}

// A Protocol is what a BMC speaks.
type Protocol string

// The protocols, which are the schemes of addresses.
const (
	Redfish Protocol = "redfish"
	IPMI    Protocol = "ipmi"
)

var defaultPorts = map[Protocol]int{Redfish: 443, IPMI: 623}

// A BootMode is the kind of firmware that a machine boots with.
type BootMode string

// The boot modes.
const (
	UEFI BootMode = "uefi"
	BIOS BootMode = "bios"
)

var bootModeWords = map[string]BootMode{"uefi": UEFI, "efi": UEFI, "bios": BIOS, "legacy": BIOS}

func parseBootMode(s string) (BootMode, error) {
	if mode, known := bootModeWords[strings.ToLower(s)]; known {
		return mode, nil
	}
	return "", errors.New("write uefi or bios")
}

// A BMCAddress names one system behind one BMC.
type BMCAddress struct {
	Protocol Protocol
	Host     string
	Port     int
	// System is the path of a Redfish system, or empty for the only one.
	System string
}

// HostPort is where to connect.
func (a BMCAddress) HostPort() string {
	return net.JoinHostPort(a.Host, strconv.Itoa(a.Port))
}

// Authority is HostPort without the protocol's usual port.
func (a BMCAddress) Authority() string {
	return strings.TrimSuffix(a.HostPort(), ":"+strconv.Itoa(defaultPorts[a.Protocol]))
}

func (a BMCAddress) String() string {
	return string(a.Protocol) + "://" + a.Authority() + a.System
}

// device is the same for both protocols of one BMC.
func (a BMCAddress) device() string {
	if a.Port == defaultPorts[a.Protocol] {
		return a.Authority()
	}
	return string(a.Protocol) + "://" + a.Authority()
}

var (
	errInlinePassword = errors.New("it holds a password, which a site's files must not; remove it, and use password_file, password_env or " + DefaultPasswordEnv)
	errNoBMCAddress   = errors.New("not an address; write redfish://USER@HOST or ipmi://USER@HOST")

	systemPath = regexp.MustCompile(`^/redfish/v1/Systems/[\w~:+-][\w.~:+-]*$`)
)

// parseBMCAddress also returns the user's name, if there is one. No error quotes s.
func parseBMCAddress(s string) (BMCAddress, string, error) {
	// By hand, since a / or a # in a password makes a URL of another shape.
	if at := strings.LastIndex(s, "@"); at >= 0 && strings.Contains(strings.Replace(s[:at], "://", "", 1), ":") {
		return BMCAddress{}, "", errInlinePassword
	}
	u, err := url.Parse(s)
	if err != nil || defaultPorts[Protocol(u.Scheme)] == 0 || strings.ContainsAny(s, "?#") {
		return BMCAddress{}, "", errNoBMCAddress
	}
	a := BMCAddress{Protocol: Protocol(u.Scheme), Port: defaultPorts[Protocol(u.Scheme)]}
	if a.Host, err = ParseHost(u.Hostname()); err != nil {
		return BMCAddress{}, "", errNoBMCAddress
	}
	if u.Port() != "" {
		if a.Port, err = strconv.Atoi(u.Port()); err != nil || a.Port < 1 || a.Port > 65535 {
			return BMCAddress{}, "", errors.New("its port is out of range; write one from 1 to 65535")
		}
	}
	switch system := strings.TrimRight(u.Path, "/"); {
	case system == "":
	case a.Protocol == IPMI:
		return BMCAddress{}, "", errors.New("an IPMI address has no path; remove it")
	case systemPath.MatchString(system):
		a.System = system
	case system != "/redfish/v1" && system != "/redfish/v1/Systems":
		return BMCAddress{}, "", errors.New("its path is not a system's; leave it out, or write /redfish/v1/Systems/ID")
	}
	user, err := parseUsername(u.User.Username())
	return a, user, err
}

func parseUsername(s string) (string, error) {
	if strings.Contains(s, ":") {
		return "", errInlinePassword
	}
	return s, nil
}

// A Fingerprint is the SHA-256 of a certificate.
type Fingerprint [sha256.Size]byte

// String writes f as OpenSSL and browsers do.
func (f Fingerprint) String() string {
	return strings.ReplaceAll(fmt.Sprintf("% X", f[:]), " ", ":")
}

func parseFingerprint(s string) (Fingerprint, error) {
	digits := strings.NewReplacer("sha256", "", "fingerprint=", "", ":", "", " ", "").Replace(strings.ToLower(s))
	sum, err := hex.DecodeString(digits)
	if err != nil || len(sum) != sha256.Size || Fingerprint(sum) == (Fingerprint{}) {
		return Fingerprint{}, errors.New("not a SHA-256 fingerprint; give its 64 hex digits, which `rackwake power status` shows if you leave this out")
	}
	return Fingerprint(sum), nil
}

// A FilePath is absolute, or starts from the site's folder.
type FilePath string

// In returns the path by which to open the file.
func (p FilePath) In(dirs Dirs) string {
	if path.IsAbs(string(p)) {
		return string(p)
	}
	return filepath.Join(dirs.Data, string(p))
}
