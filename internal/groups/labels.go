package groups

import (
	"net"
	"net/url"
	"strings"

	"github.com/rackwake/rackwake/internal/mac"
)

const macLabel = "mac"

// Labels are what a machine says of itself. A MAC in them is valid, and spelled one way.
type Labels map[string]string

// NewLabels leaves out a MAC that is none.
func NewLabels(given map[string]string) Labels {
	labels := make(Labels, len(given))
	for key, value := range given {
		labels.set(key, value)
	}
	return labels
}

func (l Labels) set(key, value string) {
	valid := true
	if strings.EqualFold(key, macLabel) {
		value, valid = spellMAC(value)
	}
	if valid {
		l[key] = value
	}
}

func spellMAC(text string) (string, bool) {
	if addr, err := mac.Parse(text); err == nil {
		return addr.String(), true
	}
	long, err := net.ParseMAC(text) // InfiniBand's, say
	return long.String(), err == nil
}

// MAC returns the NIC that asks, or zero.
func (l Labels) MAC() mac.Addr {
	text, given := l[macLabel]
	if !given {
		for key, value := range l {
			if strings.EqualFold(key, macLabel) {
				text = max(text, value)
			}
		}
	}
	addr, _ := mac.Parse(text)
	return addr
}

// A Query is that of a request.
type Query struct {
	Raw    string
	Labels Labels
}

// ParseQuery takes the first value of each parameter that it can read.
func ParseQuery(raw string) Query {
	values, _ := url.ParseQuery(raw) // it goes on past a bad parameter
	labels := make(Labels, len(values))
	for key, given := range values {
		labels.set(key, given[0])
	}
	return Query{raw, labels}
}

// Encode returns l as a query that holds nothing but a URL's plain characters.
func (l Labels) Encode() string {
	values := url.Values{}
	for key, value := range l {
		values.Set(key, value)
	}
	return strings.ReplaceAll(values.Encode(), "+", "%20") // iPXE would escape a plus sign
}
