package dashboard_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/ledger"
	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestWaterfallDriftAndFiles(t *testing.T) {
	t.Parallel()
	lab := OnDisks(Lab) + "worker_snippets: [extra.bu]\n"
	extra := func(motd string) string {
		return Motd(motd) + "    - {path: /etc/vpn, mode: 0600, contents: {inline: hunter2}}\n"
	}
	s := newStage(t, Files{"groups/lab.yaml": lab, "groups/extra.bu": extra("<b>hello</b>")})
	s.bringUp("node1")
	s.install("node2")
	p := s.visit()
	p.open("node2")
	p.shows(".phase", "DHCP|loader|kernel|Ignition|install|reboot|join")
	p.shows(".took", "6s|9s|31s|12s|1m 11s|34s so far|not yet")
	p.says("#drift", "None")
	p.click(`#files [data-key="/etc/motd"] summary`)
	p.shows("#files pre", "<b>hello</b>")
	p.click(`#files [data-key="/etc/vpn"] summary`)
	p.says("#files [open] .hint", "not everyone on the machine may read it")
	for _, secret := range []string{"hunter2", s.callers["node2"].Ticket, "/etc/rackwake/ticket|"} {
		Equal(t, "the page holds "+secret, strings.Contains(p.text("body, .place"), secret), false)
	}
	p.shoot("files")

	s.claim("node2")
	s.report("node2", fleet.OutcomeReady, "")
	s.Edit(Files{"groups/extra.bu": extra("goodbye")})
	p.shows(".took", "6s|9s|31s|12s|1m 11s|34s|25s")
	p.shows("#files pre", "goodbye") // still open
	p.shows("#drift", "its snippets, profile or settings have changed")
	// In seconds, where each bar starts and ends.
	Equal(t, "bars", p.eval(`[...document.querySelectorAll(".track")].map((track) => {
		const all = track.getBoundingClientRect(), bar = track.firstChild.getBoundingClientRect();
		return [bar.left, bar.right].map((x) => Math.round(188 * (x - all.left) / all.width)).join("-");
	})`), "0-6,6-15,15-46,46-58,58-129,129-163,163-188")

	p.click("#accept")
	s.Edit(Files{"groups/extra.bu": extra("unseen")})
	p.click("#yes")
	p.says("#outcome", "node2 was edited while you were asked")
	Equal(t, "problem after a stale yes", s.Row("node2").Problem, fleet.ProblemDrift)
	p.shows("#files pre", "unseen")
	p.click("#accept")
	p.click("#yes")
	p.shows("#outcome", "Drift accepted.")
	Equal(t, "problem", s.Row("node2").Problem, "")

	p.do(chromedp.Reload())
	p.says("#facts", "node2.example.com")
	s.Edit(Files{"groups/lab.yaml": strings.Replace(lab, "  - {name: node2", "#", 1)})
	p.says("#gone", `no machine "node2" is listed`)
}

func TestApproveOnlyTheKeyThatWasShown(t *testing.T) {
	t.Parallel()
	s := newStage(t, Files{"groups/lab.yaml": Lab + "approve: all\n"})
	claim := func() string {
		s.keep("node2")
		s.claim("node2")
		d, err := s.Detail("node2")
		OK(t, err)
		Contains(t, d.Message, d.Claimant.Fingerprint)
		return d.Claimant.Fingerprint
	}
	first := claim()
	p := s.visit()
	p.open("node2")
	p.click("#approve")
	p.shows(".fingerprint", first)
	p.shoot("approve")

	s.Rearm(false, "node2")
	second := claim()
	p.says("#facts", second)
	p.shows(".fingerprint", first)
	p.click("#yes")
	p.says("#outcome", "not by that one")
	Equal(t, "problem", s.Row("node2").Problem, fleet.ProblemApproval)

	p.click("#approve")
	p.shows(".fingerprint", second)
	p.click("#yes")
	p.shows("#outcome, #approve", "Approved key "+second+".")
	Equal(t, "problem", s.Row("node2").Problem, "")
}

func TestReprovisionOnlyThePlanThatWasShown(t *testing.T) {
	t.Parallel()
	s := newStage(t, Files{"groups/lab.yaml": OnDisks(Lab)})
	s.bringUp("node1", "node2")
	p := s.visit()
	p.open("node2")
	ask := func(disk string) {
		p.click("#reprovision")
		p.says("#terms", "Wipes "+disk+" of node2")
	}
	ask("/dev/sda")
	p.shoot("reprovision")
	p.click("#no")
	ask("/dev/sda")
	p.press(kb.Escape)
	p.shows("#question, #name", "node2")

	ask("/dev/sda")
	s.Edit(Files{"groups/lab.yaml": strings.Replace(OnDisks(Lab), "/dev/sda", "/dev/sdb", 1)})
	p.click("#yes")
	p.says("#outcome", "the site changed while you were asked")
	Equal(t, "state after two noes and a stale yes", s.Row("node2").State, ledger.Ready)

	ask("/dev/sdb")
	p.click("#yes")
	p.says("#outcome", "which wipes /dev/sdb")
	Equal(t, "state", s.Row("node2").State, ledger.Armed)
	p.click("#undo")
	p.click("#yes")
	p.says("#outcome", "it is ready again")
	Equal(t, "state after the cancel", s.Row("node2").State, ledger.Ready)

	p.click("#close")
	p.open("node1")
	p.click("#reprovision")
	p.says("#outcome", "would have 0 of its 1 controllers")
	Equal(t, "question", p.text("#question"), "")
}
