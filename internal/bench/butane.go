package bench

import (
	"fmt"
	"strconv"
	"time"

	butane "github.com/coreos/butane/config"
	"github.com/coreos/butane/config/common"
)

const butaneName = "butane"

// translate runs Butane's library with its defaults on the role's snippet, a number of
// times, and prints the seconds that one took.
func translate(times string) error {
	n, err := strconv.Atoi(times)
	if err != nil {
		return err
	}
	start := time.Now()
	for range n {
		if _, _, err := butane.TranslateBytes([]byte(roleSnippet), common.TranslateBytesOptions{}); err != nil {
			return err
		}
	}
	_, err = fmt.Print(time.Since(start).Seconds() / float64(n))
	return err
}
