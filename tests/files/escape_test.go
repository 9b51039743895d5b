package files

import (
	"errors"
	"io"
	"strings"
	"testing"

	pb "github.com/sluice-hpc/sluice/proto/sluice/v1"
	"github.com/sluice-hpc/sluice/tests/harness"
)

const swapForever = `import os
while True:
    os.link("plain", "next"); os.rename("next", "swapped")
    os.symlink(".aws/config", "next"); os.rename("next", "swapped")
`

func TestAFileSwappedWhileItIsReadGainsNothing(t *testing.T) {
	t.Parallel()
	d, u := start(t, "calls_per_minute = 0\n")
	u.WriteFile(t, "plain", "fine\n")
	u.WriteFile(t, ".aws/config", "forbidden\n")
	swapper := u.Command("python3", "-c", swapForever)
	if err := swapper.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = swapper.Process.Kill(), swapper.Wait() }() // It ends no other way.

	api := pb.NewSluiceServiceClient(d.Conn(t, u))
	read, refused := 0, 0
	harness.Eventually(t, "the swap to go both ways", func() bool {
		for range 20 {
			file, err := api.ReadFile(t.Context(), &pb.ReadFileRequest{Path: "swapped"})
			if err == nil {
				read++
				equal(t, "lines", shown(file.GetLines()), "1:fine")
			} else if strings.Contains(err.Error(), "hidden") {
				refused++
			}
		}
		return read >= 30 && refused >= 30
	})
}

func TestADeviceUnderARootIsRefused(t *testing.T) {
	t.Parallel()
	d, u := start(t, "[files]\nroots = ['~', '/dev']\n")
	fails(t, d.CLI(u, "cat", "/dev/zero"), "not a regular file")
	fails(t, d.CLI(u, "get", "/dev/zero", "copy"), "not a regular file")
}

func TestALinkInTheDestinationLeadsNowhere(t *testing.T) {
	t.Parallel()
	d, u := start(t, "")
	u.Sh(t, "mkdir out back elsewhere; echo x >out/x; ln -s ../elsewhere back/out")
	fails(t, d.CLI(u, "get", "out", "back", "--overwrite"), "escapes")
	equal(t, "written", filesUnder(u.Home+"/elsewhere")+filesUnder(u.Home+"/back"), "")
}

func TestAnUploadThatLiesIsStoppedWhileItStreams(t *testing.T) {
	t.Parallel()
	for why, first := range map[string]*pb.FileHeader{
		"longer than declared":    {Name: []byte("x"), SizeBytes: 10},
		"larger than the 1 files": {Name: []byte("x"), SizeBytes: 1 << 20},
		"lead out of its folder":  {Name: []byte("../x"), SizeBytes: 10},
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			d, u := start(t, "")
			stream, err := pb.NewSluiceServiceClient(d.Conn(t, u)).UploadFiles(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			err = stream.Send(&pb.UploadFilesRequest{Files: 1, SizeBytes: 10})
			// The data never ends, so only the daemon can end the call.
			for header := first; err == nil; header = nil {
				err = stream.Send(&pb.UploadFilesRequest{Part: &pb.FilePart{Header: header, Data: make([]byte, 64<<10)}})
			}
			if errors.Is(err, io.EOF) {
				_, err = stream.CloseAndRecv()
			}
			if err == nil {
				t.Fatal("the upload was taken")
			}
			contains(t, err.Error(), why)
			harness.Eventually(t, "the upload to go", func() bool { return filesUnder(u.Home+"/sluice-work") == "" })
		})
	}
}
