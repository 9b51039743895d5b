package transfer

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/sluice-hpc/sluice/proto/sluice/v1"
)

// noise has no pattern, with which two parts could be alike.
func noise(size int) []byte {
	content := make([]byte, size)
	rand.Read(content)
	return content
}

func partsOf(t *testing.T, content []byte) []*pb.FilePart {
	t.Helper()
	var parts []*pb.FilePart
	_, err := Send(&pb.FileHeader{SizeBytes: float64(len(content))}, bytes.NewReader(content), OneRoom(), func(p *pb.FilePart) error {
		parts = append(parts, proto.CloneOf(p))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return parts
}

var checks = map[string]func() Check{"SHA-256": BySHA256, "CRC-32C": ByCRC32C}

func receive(parts []*pb.FilePart, check Check) ([]byte, error) {
	var got bytes.Buffer
	_, err := Receive(parts[0], func() (*pb.FilePart, error) {
		if parts = parts[1:]; len(parts) == 0 {
			return nil, io.EOF
		}
		return parts[0], nil
	}, &got, check)
	return got.Bytes(), err
}

func TestFilesOfEverySizeArrive(t *testing.T) {
	for _, size := range []int{0, 1, PartSize - 1, PartSize, PartSize + 1, 3 * PartSize} {
		content := noise(size)
		for by, check := range checks {
			if got, err := receive(partsOf(t, content), check()); err != nil || !bytes.Equal(got, content) {
				t.Errorf("%d bytes by %s: got %d, %v", size, by, len(got), err)
			}
		}
	}
}

// A client in another language must get the same: this is the check value of RFC 3720's CRC.
func TestTheCRCIsCastagnolis(t *testing.T) {
	if got := partsOf(t, []byte("123456789"))[0].GetCrc32C(); got != 0xe3069283 {
		t.Errorf("got %x", got)
	}
}

func TestADamagedFileIsRefused(t *testing.T) {
	type parts = []*pb.FilePart
	for name, tc := range map[string]struct {
		damage func(parts) parts
		want   error
	}{
		"flipped": {func(p parts) parts { p[1].Data[0]++; return p }, ErrChecksum},
		"swapped": {func(p parts) parts { p[0].Data, p[1].Data = p[1].GetData(), p[0].GetData(); return p }, ErrChecksum},
		"cut":     {func(p parts) parts { return p[:1] }, ErrCut},
		"short":   {func(p parts) parts { p[0].Header.SizeBytes++; return p }, ErrChecksum},
		"long":    {func(p parts) parts { p[0].Header.SizeBytes = 10; return p }, ErrChecksum},
	} {
		for by, check := range checks {
			damaged := tc.damage(partsOf(t, noise(2*PartSize)))
			got, err := receive(damaged, check())
			if !errors.Is(err, tc.want) || float64(len(got)) > damaged[0].GetHeader().GetSizeBytes() {
				t.Errorf("%s, by %s: wrote %d bytes, and gave %v", name, by, len(got), err)
			}
		}
	}
}

func TestAFileThatShrinksIsNotSent(t *testing.T) {
	_, err := Send(&pb.FileHeader{SizeBytes: 10}, strings.NewReader("short"), OneRoom(), func(*pb.FilePart) error { return nil })
	if !errors.Is(err, ErrShrunk) {
		t.Errorf("got %v", err)
	}
}

func TestCheckName(t *testing.T) {
	for _, name := range []string{"", ".", "..", "../x", "a/../../x", "a/../b", "/etc/x", "a//b", "a/", strings.Repeat("a/", MaxName) + "b"} {
		if CheckName(name) == nil {
			t.Errorf("%.20q passes", name)
		}
	}
	for _, name := range []string{"a", "a b/é\n.txt", "..a", "-rf"} {
		if err := CheckName(name); err != nil {
			t.Errorf("%q: %v", name, err)
		}
	}
}
