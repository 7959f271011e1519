package mac_test

import (
	"testing"

	"github.com/rackwake/rackwake/internal/mac"
)

func TestSpellings(t *testing.T) {
	want := mac.Addr{0x52, 0x54, 0x00, 0x0a, 0x9c, 0xae}
	for _, s := range []string{
		"52:54:00:0a:9c:ae", "52-54-00-0A-9C-AE", "5254.000a.9cae", "5254-000a-9cae", "525400-0a9cae",
		"5254000A9CAE", " 52 54 00 0a 9c ae ", "52:54:0:a:9c:ae",
	} {
		if got, err := mac.Parse(s); got != want || err != nil {
			t.Errorf("%q: got %v, %v", s, got, err)
		}
	}
	for _, s := range []string{"", "52:54:00:0a:9c", "52:54:00:0a:9c:ae:01", "52:54:00:0a:9c:ag", "525:400:0a9:cae", "5254000a9cae00", "5254:0:0a:9c:ae", "${mac}"} {
		if got, err := mac.Parse(s); err == nil {
			t.Errorf("%q was taken for %v", s, got)
		}
	}
}
