// franz-go.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	if os.Args[1] == "produce" {
		produce(os.Args[2], os.Args[3])
	} else {
		consume(os.Args[2], os.Args[3], os.Args[4])
	}
}

func produce(address, topic string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.DefaultProduceTopic(topic))
	check(err)
	defer client.Close()
	var records []*kgo.Record
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		records = append(records, kgo.KeyStringRecord(lines.Text(), lines.Text()))
	}
	check(client.ProduceSync(context.Background(), records...).FirstErr())
}

func consume(address, topic, group string) {
	running, release := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer release()
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic))
	check(err)
	defer client.Close()
	for {
		fetches := client.PollFetches(running)
		if running.Err() != nil {
			return
		}
		check(fetches.Err())
		for _, record := range fetches.Records() {
			fmt.Println(record.Partition, record.Offset, string(record.Value))
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
