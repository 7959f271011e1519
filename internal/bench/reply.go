package bench

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/url"

	"github.com/rackwake/rackwake/internal/render"
)

// A route is one that gives each machine its own reply.
type route string

const (
	scriptRoute   route = "/ipxe"
	ignitionRoute route = "/ignition"
)

func (r route) path(m machine) string {
	if r == scriptRoute {
		return string(r) + "?" + m.query() + "&arch=x86_64"
	}
	return string(r) + "?" + m.query()
}

// checks say what a server's replies must be, so that a fast error never counts.
type checks struct {
	tickets bool
	// always has the replies of a server that gives every machine the same.
	always map[route][]byte
}

func (c checks) reply(r route, m machine, body []byte) error {
	switch {
	case c.always != nil && !bytes.Equal(body, c.always[r]):
		return fmt.Errorf("%s is not what the server was given to send", r)
	case c.always != nil:
		return nil
	case r == scriptRoute:
		return checkScript(m, body)
	}
	if name := bytes.TrimSpace(fileIn(body, string(render.HostnamePath))); string(name) != m.domain() {
		return fmt.Errorf("the Ignition of %s has the host name %q", m.name(), name)
	}
	if !bytes.HasPrefix(fileIn(body, "/etc/motd"), []byte(motd)) {
		return fmt.Errorf("the Ignition of %s lacks its role's snippet", m.name())
	}
	if c.tickets && bytes.Count(fileIn(body, string(render.TicketPath)), []byte(".")) != 2 {
		return fmt.Errorf("the Ignition of %s has no ticket", m.name())
	}
	return nil
}

// checkScript wants one that boots the kernel with the machine's own Ignition. Rackwake's
// refusals are scripts too.
func checkScript(m machine, script []byte) error {
	_, config, _ := bytes.Cut(script, []byte("ignition.config.url="))
	config, _, _ = bytes.Cut(config, []byte("\n"))
	own := bytes.Contains(config, []byte("/ignition?"+m.query())) || bytes.Contains(config, []byte("/ignition?mac=${mac:hexhyp}"))
	if !own || !bytes.HasPrefix(script, []byte("#!ipxe\n")) || !bytes.Contains(script, []byte(osVersion+"/x86_64/kernel ")) {
		return fmt.Errorf("this script does not boot %s:\n%s", m.name(), script)
	}
	return nil
}

// fileIn returns a small file of an Ignition config, or nil. Parsing each reply would take
// more CPU than serving it, so this relies on a file's path coming before its source.
func fileIn(config []byte, path string) []byte {
	_, rest, _ := bytes.Cut(config, []byte(path+`"`))
	_, rest, _ = bytes.Cut(rest, []byte(`"source":"data:`))
	source, _, _ := bytes.Cut(rest, []byte(`"`))
	encoding, data, _ := bytes.Cut(source, []byte(","))
	if bytes.HasSuffix(encoding, []byte(";base64")) {
		text, _ := base64.StdEncoding.AppendDecode(nil, data) // a part fails the caller's check
		return text
	}
	text, _ := url.PathUnescape(string(data))
	return []byte(text)
}
