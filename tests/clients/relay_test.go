package clients

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sluice-hpc/sluice/tests/harness"
)

// processorTime is what a process has taken, in the user's mode and in the kernel's.
func processorTime(t *testing.T, pid int) string {
	t.Helper()
	return strings.Join(strings.Fields(harness.ReadFile(t, fmt.Sprintf("/proc/%d/stat", pid)))[13:15], " ")
}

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
	in, err := relay.StdinPipe()
	must(err)
	out, err := relay.StdoutPipe()
	must(err)
	must(relay.Start())
	defer func() { in.Close(); out.Close(); _ = relay.Wait() }()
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
		before := processorTime(t, relay.Process.Pid)
		time.Sleep(500 * time.Millisecond)
		return processorTime(t, relay.Process.Pid) == before
	})
}
