package clients

import (
	"bufio"
	"net"
	"os"
	"testing"
	"time"

	"github.com/sluice-hpc/sluice/tests/harness"
)

func TestARelayRestsWhileItsLinkIsFull(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	u := harness.NewUser(t)
	socket := u.Home + "/talker"
	talker, err := net.Listen("unix", socket)
	must(err)
	defer talker.Close()
	must(os.Chown(socket, u.UID, u.GID))

	relay := u.Command("sluice", "relay", "--socket", socket)
	_, err = relay.StdinPipe() // It stays open: the relay ends with its input.
	must(err)
	out, err := relay.StdoutPipe()
	must(err)
	background(t, relay)
	go func() {
		if conn, err := talker.Accept(); err == nil {
			_, _ = conn.Write(make([]byte, 16<<20)) // It ends with the relay.
			conn.Close()
		}
	}()
	// Up to the first byte that is relayed, and no more: the link is slow.
	_, err = bufio.NewReader(out).ReadBytes(0)
	must(err)

	harness.Eventually(t, "the relay to take no processor time", func() bool {
		before := harness.ProcessorTime(t, relay.Process.Pid)
		time.Sleep(500 * time.Millisecond)
		return harness.ProcessorTime(t, relay.Process.Pid) == before
	})
}
