package sntp

import (
	"encoding/binary"
	"net"
	"testing"
	"time"
)

func TestOffset(t *testing.T) {
	then := time.Date(2040, 1, 1, 0, 0, 0, 0, time.UTC) // after the seconds wrap
	for name, spoil := range map[string]func(reply []byte){
		"":                 func([]byte) {},
		"unsynchronised":   func(reply []byte) { reply[0] |= 3 << 6 },
		"a refusal":        func(reply []byte) { reply[1] = 0 },
		"another's answer": func(reply []byte) { reply[24]++ },
	} {
		server, err := net.ListenPacket("udp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			defer server.Close()
			packet := make([]byte, packetSize)
			_, client, _ := server.ReadFrom(packet)
			packet[0], packet[1] = 4<<3|4, 2
			copy(packet[24:], packet[40:])
			binary.BigEndian.PutUint64(packet[32:], uint64(then.Unix()+since1900)<<32)
			copy(packet[40:], packet[32:40])
			spoil(packet)
			_, _ = server.WriteTo(packet, client)
		}()
		before := time.Now()
		off, err := offset(server.LocalAddr().String())
		if (err == nil) != (name == "") || err == nil && (before.Add(off).After(then.Add(time.Second)) || time.Now().Add(off).Before(then.Add(-time.Second))) {
			t.Errorf("%q gave %v, %v", name, off, err)
		}
	}
}
