package main

import (
	"fmt"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/dreydb/drey/internal/recordtest"
	"github.com/dreydb/drey/server/internal/peerpb"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

func TestCommandsAreAsRecorded(t *testing.T) {
	recordtest.Hold(t, "../../../api/dreyd.flags", recordtest.Commands(rootCommand()))
}

// The peers' messages count too: they lie in Raft logs, and pass between releases.
func TestMessagesAreAsRecorded(t *testing.T) {
	var w wireLines
	for _, file := range []protoreflect.FileDescriptor{dreyv1.File_drey_v1_drey_proto, peerpb.File_drey_peer_v1_peer_proto} {
		each(file.Services(), func(s protoreflect.ServiceDescriptor) { each(s.Methods(), w.method) })
		each(file.Messages(), w.message)
		each(file.Enums(), w.enum)
	}
	recordtest.Hold(t, "../../../api/dreyd.wire", w)
}

type descriptors[T protoreflect.Descriptor] interface {
	Len() int
	Get(i int) T
}

func each[T protoreflect.Descriptor](list descriptors[T], visit func(T)) {
	for i := range list.Len() {
		visit(list.Get(i))
	}
}

// wireLines says all that the binary and JSON forms of the calls depend on.
type wireLines []string

func (w *wireLines) method(m protoreflect.MethodDescriptor) {
	stream := map[bool]string{true: "stream "}
	*w = append(*w, fmt.Sprintf("%s(%s%s) %s%s",
		m.FullName(), stream[m.IsStreamingClient()], m.Input().FullName(), stream[m.IsStreamingServer()], m.Output().FullName()))
}

func (w *wireLines) message(m protoreflect.MessageDescriptor) {
	each(m.Fields(), w.field)
	each(m.Messages(), w.message)
	each(m.Enums(), w.enum)
}

func (w *wireLines) field(f protoreflect.FieldDescriptor) {
	line := fmt.Sprintf("%s = %d %s %s", f.FullName(), f.Number(), f.Cardinality(), f.Kind())
	if f.Message() != nil {
		line += " " + string(f.Message().FullName())
	}
	if f.Enum() != nil {
		line += " " + string(f.Enum().FullName())
	}
	if f.ContainingOneof() != nil {
		line += " in " + string(f.ContainingOneof().Name())
	}
	*w = append(*w, line)
}

func (w *wireLines) enum(e protoreflect.EnumDescriptor) {
	each(e.Values(), func(v protoreflect.EnumValueDescriptor) {
		*w = append(*w, fmt.Sprintf("%s = %d", v.FullName(), v.Number()))
	})
}
