// Package transfer cuts files into the parts in which they travel, and puts them
// together again. Both directions and both ends of a connection use it.
package transfer

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"path"
	"path/filepath"
	"slices"

	pb "github.com/sluice-hpc/sluice/proto/sluice/v1"
)

const (
	// PartSize is how much data a sender puts in a part. It is copied several times on its
	// way, so it should stay in a core's cache. With its framing it fits one write of gRPC's.
	PartSize = 256<<10 - 4<<10
	// writeSize is how much a receiver writes at once. For a larger write Linux takes large
	// runs of fresh pages, which in a virtual machine can cost twice as much as the checksum.
	writeSize = 64 << 10
	// socketBuffer holds several parts.
	socketBuffer = 1 << 20
	// MaxFiles is the most files in one transfer.
	MaxFiles = 10_000
	// MaxName is the length of the longest name.
	MaxName = 1024
)

// Errors of a transfer.
var (
	ErrCut      = errors.New("the transfer was cut off")
	ErrChecksum = errors.New("a file arrived with the wrong size or checksum")
	ErrShrunk   = errors.New("a file shrank while it was being sent")
	ErrName     = errors.New("a file's name is too long, or would lead out of its folder")
)

// CheckName accepts only a clean relative name that stays in its folder on this
// operating system.
func CheckName(name string) error {
	local := filepath.FromSlash(name)
	if len(name) > MaxName || name == "." || name != path.Clean(name) || !filepath.IsLocal(local) || filepath.ToSlash(local) != name {
		return ErrName
	}
	return nil
}

// A Room gives the buffer for a part's data, to be filled whole.
type Room func(length int) []byte

// OneRoom gives the same buffer each time, for parts that are done with before the next is read.
func OneRoom() Room {
	var buf []byte
	return func(length int) []byte {
		buf = slices.Grow(buf[:0], length)[:length]
		return buf
	}
}

// Send gives emit the parts of a file whose content r holds, and returns its
// SHA-256. A file that grows meanwhile is sent up to the size in its header.
func Send(header *pb.FileHeader, r io.Reader, room Room, emit func(*pb.FilePart) error) (string, error) {
	left := int64(header.GetSizeBytes())
	hash, crc := sha256.New(), newCRC()
	for part := (&pb.FilePart{Header: header}); ; part = new(pb.FilePart) {
		part.Data = room(int(min(left, PartSize)))
		if _, err := io.ReadFull(r, part.GetData()); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return "", ErrShrunk
		} else if err != nil {
			return "", err
		}
		crc.Write(part.GetData())
		hash.Write(part.GetData())
		if left -= int64(len(part.GetData())); left == 0 {
			part.Sha256, part.Crc32C = hex.EncodeToString(hash.Sum(nil)), crc.Sum32()
			return part.GetSha256(), emit(part)
		}
		if err := emit(part); err != nil {
			return "", err
		}
	}
}

// Receive writes to w the file that first begins, taking further parts from next,
// and returns the SHA-256 in its last part. It never writes more than the header declares,
// and fails unless the file arrives whole and passes the check.
func Receive(first *pb.FilePart, next func() (*pb.FilePart, error), w io.Writer, check Check) (string, error) {
	left := int64(first.GetHeader().GetSizeBytes())
	for part := first; ; {
		if left -= int64(len(part.GetData())); left < 0 {
			return "", fmt.Errorf("%w: it is longer than declared", ErrChecksum)
		}
		for piece := range slices.Chunk(part.GetData(), writeSize) {
			check.hash.Write(piece)
			if _, err := w.Write(piece); err != nil {
				return "", err
			}
		}
		if sum := part.GetSha256(); sum != "" {
			if left != 0 || !check.passes(part) {
				return "", ErrChecksum
			}
			return sum, nil
		}
		var err error
		if part, err = next(); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return "", ErrCut
		} else if err != nil {
			return "", err
		}
	}
}

// Widen lets a socket take whole parts, so that its writer is woken less often.
// A narrow one is only slower.
func Widen(conn net.Conn) net.Conn {
	if socket, ok := conn.(*net.UnixConn); ok {
		_ = socket.SetWriteBuffer(socketBuffer)
	}
	return conn
}
