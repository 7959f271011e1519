package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestTheLogIsThrottled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logged Buffer
		log := logOptions{}.logger(&logged)
		count := func(text string) int { return strings.Count(logged.String(), text) }
		for range 2500 {
			log.Info("dhcp", "machine", "02:00:00:00:00:01")
			log.With("from", "afar").Error("a request failed")
			log.Warn("contested", "machine", "node1")
			log.Info("changed through the API")
		}
		log.Info("dhcp", "machine", "node1")
		Equal(t, "a stranger's steps", count("msg=dhcp machine=02"), 2000)
		Equal(t, "a listed machine's", count("msg=dhcp machine=node1"), 1)
		Equal(t, "errors", count(`msg="a request failed" from=afar`), 100)
		Equal(t, "the audit trail", count("msg=contested")+count(`msg="changed through`), 5000)

		<-time.After(tallyDelay) // the bubble's clock
		synctest.Wait()
		Contains(t, logged.String(), `log" like=dhcp count=500`+"\n", `log" like="a request failed" count=2400`+"\n")
		for range 10 {
			log.Error("a request failed")
		}
		<-time.After(tallyDelay)
		synctest.Wait()
		Equal(t, "errors after five seconds", count(`msg="a request failed"`), 105)
		Contains(t, logged.String(), `like="a request failed" count=5`+"\n")
	})
}
