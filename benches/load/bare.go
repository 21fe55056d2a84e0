// Clients that do as little as the protocol allows, so that what is timed is the broker.

package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"net"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	recordsPerBatch = 500
	// Places in a record batch.
	lengthAt, lengthEnd, checksumAt, checksumEnd, lastOffsetDeltaAt = 8, 12, 17, 21, 23
)

type connection struct {
	socket net.Conn
	reader *bufio.Reader
	reply  []byte
}

func dial(address string) *connection {
	socket := must(net.Dial("tcp", address))
	return &connection{socket: socket, reader: bufio.NewReader(socket)}
}

func encode(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, 1)
}

// receive returns the next reply after its correlation id. It is valid until the next call.
func (c *connection) receive() []byte {
	var length [4]byte
	must(io.ReadFull(c.reader, length[:]))
	size := int(binary.BigEndian.Uint32(length[:]))
	c.reply = slices.Grow(c.reply[:0], size)[:size]
	must(io.ReadFull(c.reader, c.reply))
	return c.reply[4:]
}

func (c *connection) ask(frame []byte) []byte {
	must(c.socket.Write(frame))
	return c.receive()
}

// roundTripper sends the same request again and again, and returns each reply undecoded.
func roundTripper(address string, request kmsg.Request) func() []byte {
	broker, frame := dial(address), encode(request)
	return func() []byte { return broker.ask(frame) }
}

// timeBareFetch prints the seconds that each batched OffsetFetch takes to come back.
func timeBareFetch(address string, groups, rounds int, pause time.Duration) {
	request := &kmsg.OffsetFetchRequest{Version: 8}
	for group := range groups {
		request.Groups = append(request.Groups, kmsg.OffsetFetchRequestGroup{Group: groupName(group)})
	}
	fetch := roundTripper(address, request)
	for range rounds {
		time.Sleep(pause)
		began := time.Now()
		fetch()
		fmt.Println(time.Since(began).Seconds())
	}
}

// countCommits prints commits per second. Each consumer has a group and a connection, and awaits each reply.
func countCommits(address, topic string, consumers int, span time.Duration) {
	// Idle threads spin, and would take the core that the broker needs.
	runtime.GOMAXPROCS(1)
	var commits atomic.Int64
	deadline := time.Now().Add(span)
	inParallel(consumers, func(consumer int) {
		partitions := []kmsg.OffsetCommitRequestTopicPartition{{Offset: 1, LeaderEpoch: -1}}
		commit := roundTripper(address, &kmsg.OffsetCommitRequest{Version: 7, Group: groupName(consumer), Generation: -1,
			Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: partitions}}})
		for time.Now().Before(deadline) {
			reply := commit()
			if code := binary.BigEndian.Uint16(reply[len(reply)-2:]); code != 0 {
				log.Fatalf("a commit failed with error %d", code)
			}
			commits.Add(1)
		}
	})
	fmt.Println(float64(commits.Load()) / span.Seconds())
}

func encodeBatch(recordBytes int) []byte {
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{Magic: 2, NumRecords: recordsPerBatch, LastOffsetDelta: recordsPerBatch - 1,
		FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1}
	for index := range int32(recordsPerBatch) {
		record := kmsg.Record{OffsetDelta: index, Value: make([]byte, recordBytes)}
		// A length of zero takes one byte, which the true length does not count.
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch.Records = record.AppendTo(batch.Records)
	}
	bytes := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(bytes[lengthAt:], uint32(len(bytes)-lengthEnd))
	binary.BigEndian.PutUint32(bytes[checksumAt:], crc32.Checksum(bytes[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return bytes
}

// push sends one ready-made batch over and over, and checks each acknowledgement.
func push(address, topic string, records, recordBytes int) {
	partitions := []kmsg.ProduceRequestTopicPartition{{Records: encodeBatch(recordBytes)}}
	request := &kmsg.ProduceRequest{Version: 7, Acks: -1, TimeoutMillis: 30_000,
		Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: partitions}}}
	broker, frame := dial(address), encode(request)
	go func() {
		for range records / recordsPerBatch {
			must(broker.socket.Write(frame))
		}
	}()
	for range records / recordsPerBatch {
		reply := kmsg.ProduceResponse{Version: request.Version}
		check(reply.ReadFrom(broker.receive()))
		if code := reply.Topics[0].Partitions[0].ErrorCode; code != 0 {
			log.Fatalf("a batch was refused with error %d", code)
		}
	}
}

// pull fetches the records with a consumer's default sizes, and reads only the batches' headers.
func pull(address, topic string, records int64) {
	wanted := []kmsg.FetchRequestTopicPartition{{PartitionMaxBytes: 1 << 20}}
	request := &kmsg.FetchRequest{Version: 4, ReplicaID: -1, MaxWaitMillis: 500, MinBytes: 1, MaxBytes: 50 << 20,
		Topics: []kmsg.FetchRequestTopic{{Topic: topic, Partitions: wanted}}}
	broker := dial(address)
	for wanted[0].FetchOffset < records {
		reply := kmsg.FetchResponse{Version: request.Version}
		check(reply.ReadFrom(broker.ask(encode(request))))
		found := reply.Topics[0].Partitions[0]
		if len(found.RecordBatches) == 0 {
			log.Fatalf("offset %d gave no records, and error %d", wanted[0].FetchOffset, found.ErrorCode)
		}
		for rest := found.RecordBatches; len(rest) >= lengthEnd; {
			size := lengthEnd + int(binary.BigEndian.Uint32(rest[lengthAt:]))
			if size > len(rest) {
				break
			}
			last := binary.BigEndian.Uint64(rest) + uint64(binary.BigEndian.Uint32(rest[lastOffsetDeltaAt:]))
			wanted[0].FetchOffset, rest = int64(last)+1, rest[size:]
		}
	}
}
