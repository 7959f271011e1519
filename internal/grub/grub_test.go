package grub_test

import (
	"testing"

	"github.com/rackwake/rackwake/internal/grub"
	"github.com/rackwake/rackwake/internal/ipxe"
	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestTextStaysText(t *testing.T) {
	Equal(t, "the config", string(grub.Hold("it's $x;\nreboot")), `echo 'Rackwake cannot start this machine: it'\''s $x;?reboot'`+"\n")
	Contains(t, string(grub.Live(ipxe.Live{Config: "http://s/ignition?mac=1&x", Args: []ipxe.Word{"ds=nocloud;s=$x"}})),
		` 'ignition.config.url=http://s/ignition?mac=1&x' 'ds=nocloud;s=$x'; then`)
}
