package transfer

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"hash/crc32"
	"io"

	pb "github.com/sluice-hpc/sluice/proto/sluice/v1"
)

// A Check verifies one file against a checksum in its last part.
type Check struct {
	hash   hash.Hash
	passes func(last *pb.FilePart) bool
}

// BySHA256 is for an upload. Plans and the audit rest on its SHA-256, so the sender's word will not do.
func BySHA256() Check {
	h := sha256.New()
	return Check{h, func(last *pb.FilePart) bool { return last.GetSha256() == hex.EncodeToString(h.Sum(nil)) }}
}

// ByCRC32C is for a download, where a check can find only accidents: whoever could forge
// the data could forge any checksum that travels with it.
func ByCRC32C() Check {
	h := newCRC()
	return Check{h, func(last *pb.FilePart) bool { return last.GetCrc32C() == h.Sum32() }}
}

func newCRC() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

// Sum returns the SHA-256 of what r holds.
func Sum(r io.Reader) (string, error) {
	h := sha256.New()
	_, err := io.Copy(h, r)
	return hex.EncodeToString(h.Sum(nil)), err
}
