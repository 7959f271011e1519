package kubetest

import (
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/rackwake/rackwake/internal/testkit"
)

// tick runs a round of a controller's timer, or only the jobs whose names end in
// the given words. It returns what the controller has published last.
func (s *story) tick(t *testing.T, m *machine, jobs ...string) round {
	t.Helper()
	output := m.sh(t, `{
			(($# > 0)) || rackwake-upkeep
			for job; do /usr/local/lib/rackwake/upkeep.d/*-"$job"; done
		} 2>&1 | tee -a /run/journal/rackwake-upkeep.service
		echo published:; cat /run/published-{worker,controller,kubeconfig}`, jobs...)
	_, output, _ = strings.Cut(output, "published:")
	var r round
	decoder := json.NewDecoder(strings.NewReader(output))
	for _, p := range []*publication{&r.worker, &r.controller, &r.kubeconfig} {
		OK(t, decoder.Decode(p))
	}
	s.secrets = append(s.secrets, r.worker.Token[7:], r.controller.Token[7:], r.controller.CertificateKey, r.adminToken())
	return r
}

func (s *story) countSecrets(t *testing.T) int {
	t.Helper()
	return len(strings.Fields(s.founder.kubectl(t, "get secrets -o name")))
}

// as runs kubectl with a token alone, and returns its output.
func (s *story) as(t *testing.T, token, line string) string {
	t.Helper()
	output, _ := s.worker.try(t, "/run/programs/kubectl --server $RACKWAKE_API_URL --certificate-authority /etc/kubernetes/pki/ca.crt --token $1 "+line, token)
	return output
}

func endsBefore(t *testing.T, what string, p publication, end time.Time) {
	t.Helper()
	if left := time.Until(end); p.TTLSeconds <= 0 || time.Duration(p.TTLSeconds)*time.Second > left {
		t.Errorf("%s has %s left, but was published for %d s", what, left, p.TTLSeconds)
	}
}

func (s *story) expiry(t *testing.T, secret string) time.Time {
	t.Helper()
	end, err := time.Parse(time.RFC3339, s.founder.kubectl(t, "get secret "+secret+" -o 'jsonpath={.data.expiration}' | base64 -d"))
	OK(t, err)
	return end
}

func (s *story) checkTokens(t *testing.T) {
	m := s.founder
	first := s.tick(t, m, "worker")
	count := s.countSecrets(t)
	again := s.tick(t, m, "worker", "controller")
	Equal(t, "the worker's token", again.worker.Token, first.worker.Token)
	Equal(t, "the controller's token", again.controller.Token, first.controller.Token)
	Equal(t, "Secrets after another round", s.countSecrets(t), count)
	end := s.expiry(t, secretOf(first.worker))
	endsBefore(t, "the worker's token", again.worker, end)
	Equal(t, "it lasts over an hour", time.Until(end) > time.Hour, false)

	soon := time.Now().Add(20 * time.Minute)
	m.kubectl(t, "patch secret "+secretOf(first.worker)+` -p "$1"`, `{"stringData": {"expiration": "`+soon.UTC().Format(time.RFC3339)+`"}}`)
	m.kubectl(t, "annotate --overwrite secret kubeadm-certs rackwake/expires="+strconv.FormatInt(soon.Unix(), 10))
	const uploadOwner = "get secret kubeadm-certs -o 'jsonpath={.metadata.ownerReferences[0].name}'"
	owner := m.kubectl(t, uploadOwner)
	renewed := s.tick(t, m, "worker", "controller")
	Equal(t, "an old token is published", renewed.worker.Token == first.worker.Token, false)
	Contains(t, s.as(t, first.worker.Token, "auth whoami"), "system:bootstrappers:rackwake:worker")
	Equal(t, "an old upload is kept", m.kubectl(t, uploadOwner) == owner, false)
	endsBefore(t, "the upload", renewed.controller, s.expiry(t, m.kubectl(t, uploadOwner)))

	m.kubectl(t, "delete secret "+secretOf(renewed.worker)+" "+secretOf(renewed.controller))
	// Someone uploads with a key of their own. The next controller's join shows that ours fits again.
	m.sh(t, `echo '{"action": "init"}' | (. /usr/local/lib/rackwake/lib.sh; kubeadm_config) >/run/by-hand.yaml
		kubeadm init phase upload-certs --upload-certs --config /run/by-hand.yaml`)
	replaced := s.tick(t, m, "worker", "controller")
	Contains(t, m.kubectl(t, "get secret kubeadm-certs -o 'jsonpath={.metadata.annotations}'"), "rackwake/expires")
	Equal(t, "a deleted worker's token is published", replaced.worker.Token == renewed.worker.Token, false)
	Equal(t, "a deleted controller's token is published", replaced.controller.Token == renewed.controller.Token, false)
	Contains(t, s.as(t, replaced.worker.Token, "auth whoami"), "system:bootstrappers:rackwake:worker")
	Contains(t, s.rackwake(t, "events"), "the worker secret of mars")
}

func (s *story) checkCertificateAccess(t *testing.T) {
	const read = "get -n kube-system secret kubeadm-certs -o name"
	r := s.tick(t, s.founder, "worker")
	Equal(t, "a controller reads", s.as(t, r.controller.Token, read), "secret/kubeadm-certs")
	Contains(t, s.as(t, r.worker.Token, read), "Forbidden")
	Equal(t, "the worker's certificate key", r.worker.CertificateKey, "")
}

func (s *story) checkAdmin(t *testing.T) {
	m := s.founder
	first := s.tick(t, m, "kubeconfig")
	s.checkAdminWorks(t, first)
	Contains(t, first.kubeconfig.Token, "https://api.example.com:6443")
	Contains(t, s.rackwake(t, "kubeconfig", "--by-address"), first.adminToken(), m.address)
	Equal(t, "the kubeconfig of the next round", s.tick(t, m, "kubeconfig").kubeconfig.Token, first.kubeconfig.Token)
	payload, err := base64.RawURLEncoding.DecodeString(strings.Split(first.adminToken(), ".")[1])
	OK(t, err)
	var claims struct{ Exp int64 }
	OK(t, json.Unmarshal(payload, &claims))
	endsBefore(t, "the admin's token", first.kubeconfig, time.Unix(claims.Exp, 0))

	old := m.kubectl(t, "create token rackwake-admin --duration 240h --bound-object-kind Secret --bound-object-name rackwake-admin")
	m.kubectl(t, `patch secret rackwake-admin -p "$1"`, `{"stringData": {"token": "`+old+`"}}`)
	last := s.tick(t, m, "kubeconfig")
	Equal(t, "an old token is published", last.adminToken() == old, false)
	s.checkAdminWorks(t, last)

	for _, kind := range []string{"secret", "serviceaccount"} {
		m.kubectl(t, "delete "+kind+" rackwake-admin")
		next := s.tick(t, m, "kubeconfig")
		Equal(t, "the token outlives its "+kind, next.adminToken() == last.adminToken(), false)
		s.checkAdminWorks(t, next)
		if kind == "secret" {
			// This one was never used, so the API server does not remember it.
			Contains(t, s.as(t, old, "get nodes"), "logged in")
		}
		last = next
	}
}

func (s *story) checkAgreement(t *testing.T) {
	a := s.tick(t, s.founder)
	a.agreesWith(t, s.tick(t, s.second))
	s.second.kubectl(t, "delete secret kubeadm-certs")
	Equal(t, "the key of its upload", s.tick(t, s.second, "controller").controller.CertificateKey, a.controller.CertificateKey)
}

func (s *story) checkSecrecy(t *testing.T) { s.checkTraces(t, "kubeadm join") }
