package site

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/rackwake/rackwake/internal/render"
)

// A setup is what a machine runs, without what names it.
type setup struct {
	config *render.Config
	// env has its lines of /etc/rackwake/env.
	env    []byte
	digest string
}

// setUp returns a machine's setup, which all that are like it share.
func (c *compiler) setUp(m *Machine, config *render.Config) *setup {
	env, shared := m.settings(), config.Sum()
	// Ledgers keep digests, so another recipe would show as drift on every machine.
	sum := sha256.Sum256(fmt.Append(append(shared[:], env...), m.KernelArgs))
	key := setupKey{config, sum}
	if c.setups[key] == nil {
		c.setups[key] = &setup{config, env, hex.EncodeToString(sum[:8])}
	}
	return c.setups[key]
}

type setupKey struct {
	config *render.Config
	sum    [sha256.Size]byte
}

func (m *Machine) settings() []byte {
	c := m.Cluster
	return appendEnv(nil, [][2]string{
		{"ARCH", string(m.Arch)},
		{"API_URL", c.APIURL()},
		{"KUBERNETES_VERSION", c.kubernetesVersion},
		{"NETWORKING", c.networking},
		{"POD_CIDR", c.podCIDR.String()},
		{"SERVICE_CIDR", c.serviceCIDR.String()},
		{"NODE_LABELS", strings.Join(m.labels, ",")},
		{"NODE_TAINTS", strings.Join(m.taints, ",")},
	})
}

// appendEnv writes lines that both systemd and shells read. Every value was parsed
// into a form that holds no quote and no line break.
func appendEnv(env []byte, pairs [][2]string) []byte {
	for _, pair := range pairs {
		for _, text := range [...]string{"RACKWAKE_", pair[0], "='", pair[1], "'\n"} {
			env = append(env, text...)
		}
	}
	return env
}
