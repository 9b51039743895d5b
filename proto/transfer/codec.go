package transfer

import (
	"slices"

	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/sluice-hpc/sluice/proto/sluice/v1"
)

// A Carrier is a message that may hold a part, in a field named part.
type Carrier interface {
	proto.Message
	GetPart() *pb.FilePart
}

func fieldsOf(m Carrier) (part, data protoreflect.FieldDescriptor) {
	part = m.ProtoReflect().Descriptor().Fields().ByName("part")
	return part, part.Message().Fields().ByName("data")
}

// An Inbox is the one buffer into which a stream's parts are received. A new one for each
// part would cost more, in garbage collection, than the checksum does.
type Inbox struct{ wire []byte }

// For returns what to give RecvMsg to fill m. The data of m's part is good until the
// inbox is next used.
func (in *Inbox) For(m Carrier) proto.Message { return &delivery{m, in} }

type delivery struct {
	Carrier
	inbox *Inbox
}

// Codec is gRPC's own for protobuf, except that it honours an Inbox and an Outbox,
// and decodes no message that vet refuses.
func Codec(vet func(wire []byte) error) encoding.CodecV2 {
	return codec{encoding.GetCodecV2(grpcproto.Name), vet}
}

// Unvetted refuses no message.
func Unvetted([]byte) error { return nil }

type codec struct {
	encoding.CodecV2
	vet func([]byte) error
}

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if p, ok := v.(*parcel); ok {
		return p.marshal()
	}
	return c.CodecV2.Marshal(v)
}

func (c codec) Unmarshal(frames mem.BufferSlice, v any) error {
	var wire []byte
	d, inPlace := v.(*delivery)
	if inPlace {
		d.inbox.wire = slices.Grow(d.inbox.wire[:0], frames.Len())[:frames.Len()]
		wire = d.inbox.wire
		frames.CopyTo(wire)
	} else {
		buffer := frames.MaterializeToBuffer(mem.DefaultBufferPool())
		defer buffer.Free()
		wire = buffer.ReadOnlyData()
	}
	if err := c.vet(wire); err != nil {
		return err
	}
	if inPlace {
		return unmarshalInPlace(wire, d.Carrier)
	}
	return proto.Unmarshal(wire, v.(proto.Message))
}

// unmarshalInPlace is proto.Unmarshal, but leaves the part's data where it is.
func unmarshalInPlace(wire []byte, m Carrier) error {
	partField, dataField := fieldsOf(m)
	part, rest := cut(wire, partField)
	if err := proto.Unmarshal(rest, m); err != nil || part == nil {
		return err
	}
	data, rest := cut(part, dataField)
	err := proto.UnmarshalOptions{Merge: true}.Unmarshal(rest, m.ProtoReflect().Mutable(partField).Message().Interface())
	if data != nil {
		m.GetPart().Data = data
	}
	return err
}

// cut returns a field's last value, or nil, and the message without it. A malformed
// message is left whole, for protobuf to refuse.
func cut(wire []byte, field protoreflect.FieldDescriptor) (value, rest []byte) {
	var start, end int
	for at := 0; at < len(wire); {
		number, kind, size := protowire.ConsumeField(wire[at:])
		if size < 0 {
			return nil, wire
		}
		if number == field.Number() && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(wire[at:])
			value, _ = protowire.ConsumeBytes(wire[at+tag:])
			start, end = at, at+size
		}
		at += size
	}
	return value, slices.Concat(wire[:start], wire[end:])
}
