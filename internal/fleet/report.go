package fleet

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/rackwake/rackwake/internal/keyring"
	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/problem"
)

// maxMessageSize is how much of a machine's message is kept: its end, where a log
// has the cause.
const maxMessageSize = 2000

// An Outcome is what a machine reports.
type Outcome string

// The outcomes. The last two are an installer's.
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
	// Found is what an installer that is about to begin has found on the disk. It is
	// empty for a blank one.
	Found string `json:"found"`
	// Device tells that disk from others, since its name may lead to another at the next boot.
	Device string `json:"device"`
}

// Report takes a report from an installer, or from the owner of a generation.
// Sending it twice changes nothing.
func (f *Fleet) Report(caller Caller, report Report) error {
	switch ticket, err := f.Keys.Verify(caller.Ticket); {
	case err == nil && ticket.Scope == keyring.InstallScope:
		return f.reportInstall(caller, ticket, report)
	case err != nil && caller.Ticket != "":
		return unsigned()
	case err == nil && caller.Key == "":
		return refuse(Unauthenticated, "without a key only an installer can report; send the header Rackwake-Key")
	}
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
				at.settleIn(m)
			}
			at.audit(m.record, eventReady, "as a %s of %s", g.Claim.Role, g.Claim.Cluster)
		case OutcomeFailed:
			message := f.scrub(at, m, caller, report.Message)
			if message == g.Failure {
				return nil
			}
			g.Failure = message
			at.audit(m.record, eventFailed, "%s", message)
		case OutcomeInstalling, OutcomeInstalled:
			return m.pastInstall()
		default:
			return refuse(Malformed, `state must be "ready", or "failed" with a message`)
		}
		at.tx.PutRecord(m.record)
		return nil
	})
}

// tokenShape matches a Kubernetes bootstrap token or a JWT, such as one that a
// controller made and failed to publish.
var tokenShape = regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b|\beyJ[\w-]+\.[\w-]+\.[\w-]+`)

// scrub makes a machine's message fit to keep. It is often a log, which may hold
// the very secret that the machine was given.
func (f *Fleet) scrub(at *moment, m member, caller Caller, message string) string {
	const mark = "[secret]"
	var secrets []Secret
	// An installer knows no secret, and anyone may pose as one to try guesses.
	if claim := m.record.Generation.Claim; claim != nil {
		secrets = f.given(claim)
		for kind, stored := range at.tx.Cluster(claim.Cluster).Secrets {
			if secret, err := f.unseal(claim.Cluster, kind, stored.Sealed); err == nil {
				secrets = append(secrets, secret)
			}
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
	message = tokenShape.ReplaceAllString(message, mark)
	return cmp.Or(tidy(message[max(0, len(message)-maxMessageSize):]), "the machine gave no reason")
}

func tidy(text string) string {
	return strings.TrimSpace(problem.Printable(text))
}
