package sntp

import (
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
		"stratum 16":       func(reply []byte) { reply[1] = 16 },
		"no time":          func(reply []byte) { clear(reply[40:]) },
		"another's answer": func(reply []byte) { reply[24]++ },
	} {
		server, err := net.ListenPacket("udp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			defer server.Close()
			request := make([]byte, 100)
			n, client, _ := server.ReadFrom(request)
			reply := Reply(request[:n], then)
			spoil(reply)
			_, _ = server.WriteTo(reply, client)
		}()
		before := time.Now()
		off, err := offset(server.LocalAddr().String())
		if (err == nil) != (name == "") || err == nil && (before.Add(off).After(then.Add(time.Second)) || time.Now().Add(off).Before(then.Add(-time.Second))) {
			t.Errorf("%q gave %v, %v", name, off, err)
		}
	}
}

func FuzzReply(f *testing.F) {
	f.Add(packet{Flags: version4 | client, Transmit: 7}.encode(), uint32(1<<31), uint32(999_999_999))
	f.Add([]byte{client}, uint32(0), uint32(0))
	f.Fuzz(func(t *testing.T, request []byte, seconds, nanoseconds uint32) {
		now := time.Unix(int64(seconds), int64(nanoseconds%1e9))
		datagram := Reply(request, now)
		if datagram == nil || stamp(now) == 0 {
			return
		}
		if len(datagram) > len(request) || Reply(datagram, now) != nil {
			t.Errorf("%x is longer than its request, or would be answered in turn", datagram)
		}
		if reply := decode(datagram); !reply.answers(decode(request)) || reply.Transmit.time().Sub(now).Abs() > time.Nanosecond {
			t.Errorf("at %v the reply is %+v", now, reply)
		}
	})
}
