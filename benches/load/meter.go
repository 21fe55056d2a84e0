// A relay that counts what reading the past asks of a broker.

package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const lengthBytes = 4

// Places in a request, after its length.
const versionAt, correlationAt, clientAt = 2, 4, 8

type meter struct {
	// Of whole replies to fetches of the offsets topic.
	fetchedBytes atomic.Int64
	// One for each partition in each lookup by time.
	lookups atomic.Int64
}

// runMeter relays until its input ends. Each line of input prints both counts, and starts them again.
func runMeter(address, listen string) {
	var counts meter
	listener := must(net.Listen("tcp", listen))
	go func() {
		for {
			counts.relay(must(listener.Accept()), must(net.Dial("tcp", address)))
		}
	}()
	for cues := bufio.NewScanner(os.Stdin); cues.Scan(); {
		fmt.Println(counts.fetchedBytes.Swap(0), counts.lookups.Swap(0))
	}
}

func (m *meter) relay(client, broker net.Conn) {
	var fetches sync.Map
	go copyFrames(client, broker, func(request []byte) {
		switch kmsg.Key(binary.BigEndian.Uint16(request)) {
		case kmsg.Fetch:
			if bytes.Contains(request, []byte("__consumer_offsets")) {
				fetches.Store(binary.BigEndian.Uint32(request[correlationAt:]), nil)
			}
		case kmsg.ListOffsets:
			m.lookups.Add(lookupsByTime(request))
		}
	})
	go copyFrames(broker, client, func(reply []byte) {
		if _, isCounted := fetches.LoadAndDelete(binary.BigEndian.Uint32(reply)); isCounted {
			m.fetchedBytes.Add(int64(len(reply)))
		}
	})
}

func copyFrames(from, to net.Conn, see func(frame []byte)) {
	defer to.Close()
	for {
		frame := readFrame(from)
		if frame == nil {
			return
		}
		see(frame[lengthBytes:])
		if _, err := to.Write(frame); err != nil {
			return
		}
	}
}

// readFrame gives the next frame with its length in front, or nil at the end of the connection.
func readFrame(from net.Conn) []byte {
	frame := make([]byte, lengthBytes)
	if _, err := io.ReadFull(from, frame); err != nil {
		return nil
	}
	frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
	if _, err := io.ReadFull(from, frame[lengthBytes:]); err != nil {
		return nil
	}
	return frame
}

func lookupsByTime(frame []byte) (count int64) {
	request := kmsg.ListOffsetsRequest{Version: int16(binary.BigEndian.Uint16(frame[versionAt:]))}
	body := frame[clientAt+2+int(binary.BigEndian.Uint16(frame[clientAt:])):]
	if request.IsFlexible() {
		// The header's count of tags.
		body = body[1:]
	}
	check(request.ReadFrom(body))
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			if partition.Timestamp >= 0 {
				count++
			}
		}
	}
	return count
}
