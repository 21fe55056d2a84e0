// sarama.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/IBM/sarama"
)

func main() {
	if os.Args[1] == "produce" {
		produce(os.Args[2], os.Args[3])
	} else {
		consume(os.Args[2], os.Args[3], os.Args[4])
	}
}

func produce(address, topic string) {
	producer, err := sarama.NewSyncProducer([]string{address}, nil)
	check(err)
	var records []*sarama.ProducerMessage
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		line := sarama.StringEncoder(lines.Text())
		records = append(records, &sarama.ProducerMessage{Topic: topic, Key: line, Value: line})
	}
	check(producer.SendMessages(records))
	check(producer.Close())
}

func consume(address, topic, group string) {
	running, release := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer release()
	consumer, err := sarama.NewConsumerGroup([]string{address}, group, nil)
	check(err)
	for running.Err() == nil {
		check(consumer.Consume(running, []string{topic}, printer{}))
	}
	check(consumer.Close())
}

type printer struct{}

func (printer) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (printer) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (printer) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for record := range claim.Messages() {
		fmt.Println(record.Partition, record.Offset, string(record.Value))
		session.MarkMessage(record, "")
	}
	return nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
