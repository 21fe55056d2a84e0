// A relay that plays a distant network: it delays, limits the bandwidth, and counts.

package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// One direction, shared by all connections.
type wire struct {
	sync.Mutex
	delay         time.Duration
	bitsPerSecond float64
	freeAt        time.Time
}

type packet struct {
	bytes []byte
	due   time.Time
}

// runLink relays each LISTEN=TARGET until its input ends. A line of input holds the milliseconds of a round trip
// and the Mbit/s to go on with, 0 for no limit; it prints the bytes and the requests so far, and starts them again.
func runLink(routes []string) {
	var up, down wire
	var bytes, requests atomic.Int64
	for _, route := range routes {
		listen, target, _ := strings.Cut(route, "=")
		listener := must(net.Listen("tcp", listen))
		go func() {
			for {
				client, broker := must(listener.Accept()), must(net.Dial("tcp", target))
				go up.carry(client, broker, func(size int) { bytes.Add(int64(size)); requests.Add(1) })
				go down.carry(broker, client, func(size int) { bytes.Add(int64(size)) })
			}
		}()
	}
	for cues := bufio.NewScanner(os.Stdin); cues.Scan(); {
		var millis, megabits float64
		must(fmt.Sscan(cues.Text(), &millis, &megabits))
		for _, direction := range []*wire{&up, &down} {
			direction.Lock()
			direction.delay = time.Duration(millis / 2 * float64(time.Millisecond))
			direction.bitsPerSecond = megabits * 1e6
			direction.Unlock()
		}
		fmt.Println(bytes.Swap(0), requests.Swap(0))
	}
}

// arrival is when a frame that leaves now has come through, behind all that left before it.
func (w *wire) arrival(size int) time.Time {
	w.Lock()
	defer w.Unlock()
	if now := time.Now(); w.freeAt.Before(now) || w.bitsPerSecond == 0 {
		w.freeAt = now
	}
	if w.bitsPerSecond > 0 {
		w.freeAt = w.freeAt.Add(time.Duration(float64(size*8) / w.bitsPerSecond * float64(time.Second)))
	}
	return w.freeAt.Add(w.delay)
}

func (w *wire) carry(from, to net.Conn, count func(size int)) {
	const framesInFlight = 4096
	packets := make(chan packet, framesInFlight)
	go func() {
		defer close(packets)
		for frame := readFrame(from); frame != nil; frame = readFrame(from) {
			count(len(frame))
			packets <- packet{frame, w.arrival(len(frame))}
		}
	}()
	defer to.Close()
	for packet := range packets {
		time.Sleep(time.Until(packet.due))
		// A failed write shows in the other direction's read.
		_, _ = to.Write(packet.bytes)
	}
}
