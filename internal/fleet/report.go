package fleet

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/problem"
)

// maxMessageSize is how much of a machine's message is kept: its end, where a log
// has the cause.
const maxMessageSize = 2000

// An Outcome is what a machine reports.
type Outcome string

// The outcomes. The last two are an installer's, and so always lie behind a claim.
const (
	OutcomeReady      Outcome = "ready"
	OutcomeFailed     Outcome = "failed"
	OutcomeInstalling Outcome = "installing"
	OutcomeInstalled  Outcome = "installed"
)

// A Report is a machine's word on how it fares.
type Report struct {
	State   Outcome `json:"state"`
	Message string  `json:"message"`
}

// Report takes a report from the owner of a generation. Sending it twice changes nothing.
func (f *Fleet) Report(caller Caller, report Report) error {
	return f.asOwner(caller, func(at *moment, m member) *Refusal {
		g := &m.record.Generation
		switch report.State {
		case OutcomeReady:
			if g.Claim.Delivered.IsZero() {
				return refuse(Conflict, "%s has not joined; report ready once /v1/join has answered 200", m.Name)
			}
			if g.State == ledger.Ready && g.Failure == "" {
				return nil
			}
			if g.Failure = ""; g.State != ledger.Ready {
				g.State, g.Since = ledger.Ready, at.now
			}
			at.audit(m.record, eventReady, "as a %s of %s", g.Claim.Role, g.Claim.Cluster)
		case OutcomeFailed:
			message := f.scrub(at, g.Claim, caller, report.Message)
			if message == g.Failure {
				return nil
			}
			g.Failure = message
			at.audit(m.record, eventFailed, "%s", message)
		case OutcomeInstalling, OutcomeInstalled:
			return refuse(Conflict, "%s is %s already, and states only move forward", m.Name, g.State)
		default:
			return refuse(Malformed, `state must be "ready", or "failed" with a message`)
		}
		at.tx.PutRecord(m.record)
		return nil
	})
}

// bootstrapToken matches a Kubernetes token, such as one that a controller made
// and failed to publish.
var bootstrapToken = regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`)

// scrub makes a machine's message fit to keep. It is often a log, which may hold
// the very secret that the machine was given.
func (f *Fleet) scrub(at *moment, claim *ledger.Claim, caller Caller, message string) string {
	const mark = "[secret]"
	secrets := f.given(claim)
	for kind, stored := range at.tx.Cluster(claim.Cluster).Secrets {
		if secret, err := f.unseal(claim.Cluster, kind, stored.Sealed); err == nil {
			secrets = append(secrets, secret)
		}
	}
	words := []string{caller.Key, caller.Ticket}
	for _, secret := range secrets {
		words = append(words, secret.Token, secret.CertificateKey)
	}
	for _, word := range words {
		if word != "" {
			message = strings.ReplaceAll(message, word, mark)
		}
	}
	message = bootstrapToken.ReplaceAllString(message, mark)
	message = message[max(0, len(message)-maxMessageSize):]
	return cmp.Or(strings.TrimSpace(problem.Printable(message)), "the machine gave no reason")
}
