// A cluster as companies have them: thousands of topics, half of them read, and a tenth of the groups running.

package main

import (
	"bufio"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	estatePartitions, topicsPerGroup = 10, 2
	runningOneIn                     = 10
	// Each partition that a group reads starts with so many records, and a stopped group has read one.
	estateRecords = 3
)

func estateTopic(index int) string { return fmt.Sprintf("payments.events.%05d", index) }

// playEstate runs until its input ends. With more groups than topics for them, groups share topics.
func playEstate(client *kgo.Client, address string, topics, groups int) {
	admin := kadm.NewClient(client)
	admin.SetTimeoutMillis(300_000)
	const topicsAtOnce = 100
	for first := 0; first < topics; first += topicsAtOnce {
		var names []string
		for index := first; index < min(topics, first+topicsAtOnce); index++ {
			names = append(names, estateTopic(index))
		}
		check(must(admin.CreateTopics(ctx, estatePartitions, 1, nil, names...)).Error())
	}
	readBy := func(group int) (names []string) {
		for turn := range topicsPerGroup {
			names = append(names, estateTopic((group*topicsPerGroup+turn)%(topics/2)))
		}
		return names
	}
	write := func(topic string) {
		for partition := range int32(estatePartitions) {
			client.Produce(ctx, &kgo.Record{Topic: topic, Partition: partition, Value: make([]byte, 100)},
				func(_ *kgo.Record, err error) { check(err) })
		}
	}
	for index := range topics / 2 * estateRecords {
		write(estateTopic(index / estateRecords))
	}
	check(client.Flush(ctx))

	var busy sync.Map
	inParallel(8, func(worker int) {
		for group := worker; group < groups; group += 8 {
			offsets := kadm.Offsets{}
			for _, topic := range readBy(group) {
				for partition := range int32(estatePartitions) {
					offsets.AddOffset(topic, partition, 1, -1)
				}
				if group%runningOneIn == 0 {
					busy.Store(topic, nil)
				}
			}
			check(admin.CommitAllOffsets(ctx, groupName(group), offsets))
		}
	})
	for group := 0; group < groups; group += runningOneIn {
		consumer := must(kgo.NewClient(kgo.SeedBrokers(address), kgo.ConsumerGroup(groupName(group)),
			kgo.ConsumeTopics(readBy(group)...), kgo.FetchMinBytes(1<<20), kgo.FetchMaxWait(commitInterval)))
		go func() {
			for {
				consumer.PollFetches(ctx)
			}
		}()
	}
	go func() {
		for range time.Tick(commitInterval) {
			busy.Range(func(topic, _ any) bool { write(topic.(string)); return true })
		}
	}()
	for running := 0; running < groups/runningOneIn; time.Sleep(time.Second) {
		running = len(must(admin.ListGroups(ctx, "Stable")))
	}
	fmt.Println("playing")
	for cues := bufio.NewScanner(os.Stdin); cues.Scan(); {
	}
}
