package groups

import (
	"crypto/sha256"
	"sync"

	"github.com/rackwake/rackwake/internal/problem"
)

// memoBudget is about how many bytes a memo may hold. A query can make a new text
// of a template each time.
const memoBudget = 64 << 20

// A memo keeps results. When it is full, it starts anew.
type memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
	spent  int
}

// get returns the value for a key. If it has none, it calls compute, whose result takes
// about size bytes.
func (m *memo[K, V]) get(key K, size int, compute func() V) V {
	m.mu.Lock()
	value, known := m.values[key]
	m.mu.Unlock()
	if known {
		return value
	}
	value = compute()
	const overhead = 512
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.spent += size + overhead; m.values == nil || m.spent > memoBudget {
		m.values, m.spent = map[K]V{}, size
	}
	m.values[key] = value
	return value
}

// A digest stands for one text of one file.
type digest struct {
	file string
	sum  [sha256.Size]byte
}

// parsed is what a text gives. The value is of no use if a problem is an error.
type parsed[T any] struct {
	value    T
	problems problem.List
}

// parseOnce parses each text of each file once. The caller must not change the result.
func parseOnce[T any](m *memo[digest, parsed[T]], file string, text []byte, parse func(string, []byte) (T, problem.List)) (T, problem.List) {
	p := m.get(digest{file, sha256.Sum256(text)}, len(text), func() parsed[T] {
		value, problems := parse(file, text)
		return parsed[T]{value, problems}
	})
	return p.value, p.problems
}
