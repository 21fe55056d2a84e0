import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Takes at least COUNT records as a share consumer, releases the one at offset RELEASED and accepts the others.
 * It then prints their offsets, and stays a member until its input ends.
 * Arguments: ADDRESS TOPIC GROUP COUNT RELEASED.
 */
public final class Sharing {
    private Sharing() {}

    public static void main(String[] args) throws IOException {
        System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "off");
        Map<String, Object> settings = Map.of(
                "bootstrap.servers", args[0],
                "group.id", args[2],
                "client.id", "sharer",
                "share.acknowledgement.mode", "explicit");
        ByteArrayDeserializer bytes = new ByteArrayDeserializer();
        try (var consumer = new KafkaShareConsumer<>(settings, bytes, bytes)) {
            consumer.subscribe(List.of(args[1]));
            List<Long> offsets = new ArrayList<>();
            while (offsets.size() < Integer.parseInt(args[3])) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    boolean isReleased = record.offset() == Long.parseLong(args[4]);
                    consumer.acknowledge(record, isReleased ? AcknowledgeType.RELEASE : AcknowledgeType.ACCEPT);
                    offsets.add(record.offset());
                }
            }
            consumer.commitSync();
            System.out.println(offsets);
            System.in.readAllBytes();
        }
    }
}
