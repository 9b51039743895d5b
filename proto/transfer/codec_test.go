package transfer

import (
	"bytes"
	"crypto/rand"
	"errors"
	"runtime"
	"slices"
	"testing"
	"weak"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	pb "github.com/sluice-hpc/sluice/proto/sluice/v1"
)

func wireOf(t testing.TB, m proto.Message) []byte {
	t.Helper()
	wire, err := proto.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	return wire
}

func FuzzInboxAgreesWithProtobuf(f *testing.F) {
	whole := wireOf(f, &pb.UploadFilesRequest{Files: 2, Part: &pb.FilePart{Header: &pb.FileHeader{Name: []byte("a")}, Data: []byte("data"), Sha256: "sum"}})
	f.Add(whole)
	f.Add(whole[:len(whole)-1])
	f.Add([]byte{})
	f.Add(wireOf(f, &pb.DownloadFilesResponse{Part: &pb.FilePart{Data: []byte("data")}, Skipped: 1}))
	for _, more := range []string{
		"\x1a\x00",                   // a second part, which merges
		"\x1a\x02\x12\x00",           // empty data, which replaces
		"\x1a\x06\x12\x01a\x12\x01b", // data twice
		"\x1a\x02\x10\x01",           // data of the wrong type
		"\x1a\x02\x12\x05",           // data cut short
		"\x1a\x03\x1a\x01\xff",       // a checksum that is not UTF-8
		"\x1a\x02\x78\x01\x78\x01",   // unknown fields, which validation must see
	} {
		f.Add([]byte(more))
		f.Add(slices.Concat(whole, []byte(more)))
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		for _, got := range []Carrier{new(pb.UploadFilesRequest), new(pb.DownloadFilesResponse)} {
			want := proto.Clone(got)
			wantErr := proto.Unmarshal(wire, want)
			frames := mem.BufferSlice{mem.SliceBuffer(wire[:len(wire)/2]), mem.SliceBuffer(wire[len(wire)/2:])}
			err := Codec(Unvetted).Unmarshal(frames, new(Inbox).For(got))
			if (err == nil) != (wantErr == nil) || err == nil && !proto.Equal(got, want) {
				t.Errorf("got %v, %v; want %v, %v", got, err, want, wantErr)
			}
		}
	})
}

func TestAnOutboxSendsWhatProtobufReads(t *testing.T) {
	outbox := NewOutbox()
	messages := []*pb.DownloadFilesResponse{{}, {Skipped: 2}}
	for _, size := range []int{0, 1, 127, 128, 1 << 14, PartSize} {
		data := outbox.Room(size)
		_, _ = rand.Read(data)
		messages = append(messages, &pb.DownloadFilesResponse{Source: "live", Part: &pb.FilePart{Header: &pb.FileHeader{Name: []byte("a")}, Data: data, Sha256: "sum"}})
	}
	for _, m := range messages {
		want, size := proto.CloneOf(m), len(m.GetPart().GetData())
		frames, err := Codec(Unvetted).Marshal(outbox.For(m))
		if err != nil {
			t.Fatal(err)
		}
		var plain, inPlace pb.DownloadFilesResponse
		err = errors.Join(proto.Unmarshal(frames.Materialize(), &plain), Codec(Unvetted).Unmarshal(frames, new(Inbox).For(&inPlace)))
		if err != nil || !proto.Equal(&plain, want) || !proto.Equal(&inPlace, want) {
			t.Errorf("a message with %d bytes of data arrived changed: %v", size, err)
		}
	}
}

func TestAnOutboxReusesABufferOnlyOnceItIsSent(t *testing.T) {
	outbox := NewOutbox()
	data := outbox.Room(PartSize)
	frames, err := Codec(Unvetted).Marshal(outbox.For(&pb.DownloadFilesResponse{Part: &pb.FilePart{Data: data}}))
	if err != nil || &outbox.Room(PartSize)[0] == &data[0] {
		t.Fatalf("a buffer that is on its way was given out again: %v", err)
	}
	frames.Free()
	if small := outbox.Room(2000); cap(small) != 2000 {
		t.Errorf("a small part holds %d bytes", cap(small))
	}
	if &outbox.Room(PartSize)[0] != &data[0] {
		t.Error("the buffer did not come back")
	}
}

// What outlives a collection counts as in use, and the heap would grow with every download.
func TestAnEndedStreamsBuffersGoAtTheNextCollection(t *testing.T) {
	outbox := NewOutbox()
	data := outbox.Room(PartSize)
	buffer := weak.Make(&data[0])
	frames, err := Codec(Unvetted).Marshal(outbox.For(&pb.DownloadFilesResponse{Part: &pb.FilePart{Data: data}}))
	if err != nil {
		t.Fatal(err)
	}
	frames.Free()
	if runtime.GC(); buffer.Value() != nil {
		t.Error("the buffer is still held")
	}
}

func TestInboxReusesItsBuffer(t *testing.T) {
	var inbox Inbox
	receive := func(b byte) []byte {
		var m pb.UploadFilesRequest
		data := bytes.Repeat([]byte{b}, PartSize)
		wire := wireOf(t, &pb.UploadFilesRequest{Part: &pb.FilePart{Data: data}})
		if err := Codec(Unvetted).Unmarshal(mem.BufferSlice{mem.SliceBuffer(wire)}, inbox.For(&m)); err != nil || !bytes.Equal(m.GetPart().GetData(), data) {
			t.Fatalf("part %c arrived changed: %v", b, err)
		}
		return m.GetPart().GetData()
	}
	if first, second := receive('a'), receive('b'); &first[0] != &second[0] {
		t.Error("the second part has a buffer of its own")
	}
}
