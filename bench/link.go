//go:build unix

package main

import (
	"bytes"
	"net"
	"time"
)

// linkWindow bounds the reads of up to 64 KiB that are under way in one direction, as TCP's window would.
const linkWindow = 256

// slowLink forwards connections to a server, and adds linkDelay to each round trip.
func slowLink(listener net.Listener, server string) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial("tcp", server)
		if err != nil {
			near.Close()
			continue
		}
		go delay(near, far)
		go delay(far, near)
	}
}

func delay(from, to net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, linkWindow)
	defer close(packets)
	go func() {
		defer to.Close()
		for p := range packets {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // the other direction notices a broken connection
		}
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		packets <- (packet{bytes.Clone(buffer[:n]), time.Now().Add(linkDelay / 2)})
		if err != nil {
			return
		}
	}
}
