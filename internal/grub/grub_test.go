package grub_test

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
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

// The tests boot Debian's GRUB, which has more commands built in than the one that users need.
func TestFedorasGRUBHasEveryCommand(t *testing.T) {
	// From the modules boot, chain, configfile, echo, linux, minicmd, search, sleep and test.
	builtIn := strings.Fields("boot chainloader source echo linux initrd exit search sleep [")
	syntax := strings.Fields("for done fi")
	command := regexp.MustCompile(`(?m)(?:^|;) *(?:(?:while|do|if|then|else)\b *)*([^\s;]*)`)

	configs := bytes.Join([][]byte{grub.Chain(), grub.Live(ipxe.Live{}), grub.Disk("node1", ipxe.Return{}), grub.Hold("why"), grub.Unlisted("mac")}, nil)
	var used []string
	for _, match := range command.FindAllStringSubmatch(string(configs), -1) {
		if word := match[1]; word != "" && !strings.Contains(word, "=") && !slices.Contains(syntax, word) {
			used = append(used, word)
		}
	}
	slices.Sort(used)
	slices.Sort(builtIn)
	Equal(t, "the commands", strings.Join(slices.Compact(used), " "), strings.Join(builtIn, " "))
}
