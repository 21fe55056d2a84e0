import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** Reads from a share group once, and leaves it. Arguments: ADDRESS TOPIC GROUP. */
public final class Share {
    private Share() {}

    public static void main(String[] args) {
        System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "off");
        Map<String, Object> settings = Map.of("bootstrap.servers", args[0], "group.id", args[2]);
        ByteArrayDeserializer bytes = new ByteArrayDeserializer();
        try (var consumer = new KafkaShareConsumer<>(settings, bytes, bytes)) {
            consumer.subscribe(List.of(args[1]));
            while (consumer.poll(Duration.ofMillis(100)).isEmpty()) {
                Thread.yield();
            }
        }
    }
}
