package mac_test

import (
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/mac"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"52:54:00:A1:9c:ae", "52-54-0-a1-9c-e", "5254.00a1.9cae", "525400-a19cae", "525400a19cae", "52:54:00:a1:9c", "52:54:00:a1:9c:ae:01", "5:2:5:4:0:0:a:1:9:c:a:e", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		addr, err := mac.Parse(text)
		if std, _ := net.ParseMAC(text); len(std) == len(addr) && (err != nil || mac.Addr(std) != addr) {
			t.Fatalf("got %s (%v), and net.ParseMAC %s", addr, err, std)
		}
		if err != nil {
			return
		}
		for _, spelling := range []string{addr.String(), addr.Hyphens(), strings.ToUpper(text)} {
			if again, err := mac.Parse(spelling); err != nil || again != addr {
				t.Errorf("%q is %s (%v), not %s", spelling, again, err, addr)
			}
		}
		if found := mac.FindAll([]byte("{mac: " + addr.String() + ",")); !slices.Equal(found, []mac.Addr{addr}) {
			t.Errorf("a broken file that lists %s mentions %v", addr, found)
		}
	})
}
