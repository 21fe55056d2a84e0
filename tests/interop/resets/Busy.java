import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Consumers that work through a backlog and commit explicit offsets after each batch.
 *
 * <p>Arguments: ADDRESS TOPIC, then GROUP:STYLE:NUMBER for each consumer. Prints GROUP PARTITION
 * OFFSET for each record.
 */
public final class Busy {
    private Busy() {}

    public static void main(String[] args) {
        System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "off");
        for (String consumer : List.of(args).subList(2, args.length)) {
            String[] parts = consumer.split(":");
            int number = Integer.parseInt(parts[2]);
            new Thread(() -> consume(args[0], args[1], parts[0], parts[1], number)).start();
        }
    }

    private static Map<String, Object> settings(String address, String group, String style, int number) {
        Map<String, Object> settings = new HashMap<>(Map.of(
                "bootstrap.servers", address,
                "group.id", group,
                "enable.auto.commit", false,
                "max.poll.records", 20,
                "max.partition.fetch.bytes", 16384));
        if (style.equals("kip848")) {
            settings.put("group.protocol", "consumer");
        } else {
            settings.put("heartbeat.interval.ms", 300);
        }
        if (style.equals("cooperative")) {
            settings.put("partition.assignment.strategy", CooperativeStickyAssignor.class.getName());
        } else if (style.equals("static")) {
            settings.put("group.instance.id", "instance-" + number);
        }
        return settings;
    }

    private static void consume(String address, String topic, String group, String style, int number) {
        ByteArrayDeserializer bytes = new ByteArrayDeserializer();
        try (var consumer = new KafkaConsumer<>(settings(address, group, style, number), bytes, bytes)) {
            if (style.equals("assign")) {
                consumer.assign(List.of(new TopicPartition(topic, number)));
            } else {
                consumer.subscribe(List.of(topic));
            }
            while (true) {
                ConsumerRecords<byte[], byte[]> records = consumer.poll(Duration.ofMillis(100));
                StringBuilder lines = new StringBuilder();
                for (ConsumerRecord<byte[], byte[]> record : records) {
                    lines.append(group + " " + record.partition() + " " + record.offset() + "\n");
                }
                System.out.print(lines);
                Thread.sleep(100);
                try {
                    consumer.commitSync(records.nextOffsets());
                } catch (KafkaException evicted) {
                    // The next poll rejoins the group.
                }
            }
        } catch (InterruptedException stopped) {
            Thread.currentThread().interrupt();
        }
    }
}
