package transfer

import (
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// An Outbox has the buffers from which one stream's parts are sent. gRPC reads the data
// where it lies and then gives the buffer back, which saves clearing and filling another.
type Outbox struct{ spare spareParts }

// NewOutbox keeps as many buffers as can be in use: one being sent, one queued and one being filled.
func NewOutbox() *Outbox { return &Outbox{make(spareParts, 3)} }

// Room returns a buffer for a part's data, to be filled whole.
func (out *Outbox) Room(length int) []byte { return *out.spare.Get(length) }

// For returns what to give SendMsg to send m. That takes the data out of m's part, and
// nobody may touch it afterwards.
func (out *Outbox) For(m Carrier) proto.Message { return &parcel{m, out} }

type parcel struct {
	Carrier
	outbox *Outbox
}

// marshal puts the data last, as a second value of the part, which protobuf merges with the first.
func (p *parcel) marshal() (mem.BufferSlice, error) {
	data := p.GetPart().GetData()
	if len(data) == 0 {
		wire, err := proto.Marshal(p.Carrier)
		return mem.BufferSlice{mem.SliceBuffer(wire)}, err
	}
	p.GetPart().Data = nil
	wire, err := proto.Marshal(p.Carrier)
	partField, dataField := fieldsOf(p.Carrier)
	wire = protowire.AppendTag(wire, partField.Number(), protowire.BytesType)
	wire = protowire.AppendVarint(wire, uint64(protowire.SizeTag(dataField.Number())+protowire.SizeBytes(len(data))))
	wire = protowire.AppendTag(wire, dataField.Number(), protowire.BytesType)
	wire = protowire.AppendVarint(wire, uint64(len(data)))
	return mem.BufferSlice{mem.SliceBuffer(wire), mem.NewBuffer(&data, p.outbox.spare)}, err
}

// spareParts is a mem.BufferPool that keeps only full parts, so that a queue of small files
// holds no large buffer. A sync.Pool would keep them alive after the stream.
type spareParts chan *[]byte

func (s spareParts) Get(length int) *[]byte {
	if length == PartSize {
		select {
		case buf := <-s:
			return buf
		default:
		}
	}
	return new(make([]byte, length))
}

func (s spareParts) Put(buf *[]byte) {
	if len(*buf) == PartSize {
		select {
		case s <- buf:
		default:
		}
	}
}
