package export

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"

	"github.com/rackwake/rackwake/internal/mac"
	"github.com/rackwake/rackwake/internal/pxe"
)

type keaConfig struct {
	OptionDefs []keaOptionDef `json:"option-def"`
	Classes    []keaClass     `json:"client-classes"`
	Global     bool           `json:"reservations-global"`
	// Early gives a machine its class even if a reservation in a subnet gives its address.
	Early        bool             `json:"early-global-reservations-lookup"`
	Unique       *bool            `json:"ip-reservations-unique,omitempty"`
	Reservations []keaReservation `json:"reservations"`
}

type keaOptionDef struct {
	Name        string `json:"name"`
	Code        int    `json:"code"`
	Type        string `json:"type"`
	Encapsulate string `json:"encapsulate"`
}

type keaClass struct {
	Name       string      `json:"name"`
	Test       string      `json:"test,omitempty"`
	NextServer netip.Addr  `json:"next-server,omitzero"`
	File       string      `json:"boot-file-name,omitempty"`
	Options    []keaOption `json:"option-data,omitempty"`
}

type keaOption struct {
	Name       string `json:"name"`
	Data       string `json:"data"`
	AlwaysSend bool   `json:"always-send"`
}

type keaReservation struct {
	NIC      mac.Addr   `json:"hw-address"`
	IP       netip.Addr `json:"ip-address,omitzero"`
	HostName string     `json:"hostname"`
	Classes  []string   `json:"client-classes"`
}

// Kea returns a configuration in JSON that has no subnets. A fragment is only what is
// inside its Dhcp4, for an include.
func (n *Netboot) Kea(fragment bool) (*Result, error) {
	full := fmt.Sprintf("option[%d].option[%d].exists and (option[%[1]d].option[%[3]d].exists or option[%[1]d].option[%[4]d].exists)",
		int(pxe.OptionIPXE), features[0].code, features[1].code, features[2].code)
	c := keaConfig{
		OptionDefs: []keaOptionDef{{"ipxe-encap-opts", int(pxe.OptionIPXE), "empty", "ipxe"}},
		Classes:    []keaClass{{Name: "rackwake-ipxe", Test: full}},
		Global:     true, Early: true,
	}
	for _, g := range n.groups {
		// KNOWN puts a test off until reservations have given their classes.
		listed := fmt.Sprintf("member('KNOWN') and member('%s')", g.id)
		c.Classes = append(c.Classes, keaClass{Name: g.id},
			keaClass{Name: g.id + "-script", Test: listed + " and member('rackwake-ipxe')", NextServer: n.server, File: n.script})
		for _, b := range g.boots {
			class := keaClass{Name: g.id + "-on-" + b.id(), NextServer: n.server, File: b.file}
			class.Test = listed + " and not member('rackwake-ipxe') and " + keaTest(b.firmware)
			if b.HTTP {
				class.Options = []keaOption{{"vendor-class-identifier", pxe.HTTPClass, true}}
			}
			c.Classes = append(c.Classes, class)
		}
		for _, m := range g.machines {
			for _, nic := range m.MACs {
				c.Reservations = append(c.Reservations, keaReservation{nic, m.IP, m.Domain, []string{g.id}})
			}
			if len(m.MACs) > 1 && m.IP.IsValid() {
				c.Unique = new(false)
			}
		}
	}

	var document any = map[string]keaConfig{"Dhcp4": c}
	if fragment {
		document = c
	}
	text, err := json.MarshalIndent(document, "", "  ")
	if fragment {
		text = bytes.Trim(text, "{}\n")
	}
	r := &Result{Notes: n.notes}
	r.line("%s", text)
	return r, err
}

func keaTest(fw firmware) string {
	var archs []string
	for _, arch := range fw.Codes {
		archs = append(archs, fmt.Sprintf("substring(option[93].hex,0,2) == 0x%04x", uint16(arch)))
	}
	if fw.oldest() {
		archs = append(archs, "not option[93].exists")
	}
	return fmt.Sprintf("substring(option[60].hex,0,%d) == '%s' and (%s)", len(fw.class()), fw.class(), strings.Join(archs, " or "))
}
