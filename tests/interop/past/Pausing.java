import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Consumers that commit automatically, and so repeat the offset of a partition that they have paused.
 *
 * <p>Arguments: ADDRESS TOPIC, then GROUP:PROTOCOL for each. A line of input says whether to pause
 * partition 0.
 */
public final class Pausing {
    private static volatile boolean paused;

    private Pausing() {}

    public static void main(String[] args) {
        for (String consumer : List.of(args).subList(2, args.length)) {
            String[] parts = consumer.split(":");
            new Thread(() -> consume(args[0], args[1], parts[0], parts[1])).start();
        }
        try (Scanner cues = new Scanner(System.in)) {
            while (cues.hasNextBoolean()) {
                paused = cues.nextBoolean();
            }
        }
    }

    private static void consume(String address, String topic, String group, String protocol) {
        Map<String, Object> settings = Map.of(
                "bootstrap.servers", address,
                "group.id", group,
                "group.protocol", protocol,
                "auto.offset.reset", "earliest",
                "auto.commit.interval.ms", 1000);
        ByteArrayDeserializer bytes = new ByteArrayDeserializer();
        try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
            consumer.subscribe(List.of(topic));
            while (true) {
                var first = consumer.assignment().stream().filter(it -> it.partition() == 0).toList();
                if (paused) {
                    consumer.pause(first);
                } else {
                    consumer.resume(first);
                }
                consumer.poll(Duration.ofMillis(100));
            }
        }
    }
}
