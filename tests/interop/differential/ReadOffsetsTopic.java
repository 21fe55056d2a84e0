import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;
import org.apache.kafka.coordinator.group.GroupCoordinatorRecordSerde;

/** Prints each record of __consumer_offsets as Kafka's own coordinator would load it. */
public final class ReadOffsetsTopic {
    private ReadOffsetsTopic() {}

    public static void main(String[] args) {
        var partition = new TopicPartition("__consumer_offsets", 0);
        var serde = new GroupCoordinatorRecordSerde();
        var bytes = new ByteBufferDeserializer();
        Map<String, Object> config = Map.of("bootstrap.servers", args[0], "auto.offset.reset", "earliest");
        try (var consumer = new KafkaConsumer<ByteBuffer, ByteBuffer>(config, bytes, bytes)) {
            consumer.assign(List.of(partition));
            long end = consumer.endOffsets(List.of(partition)).get(partition);
            while (consumer.position(partition) < end) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    System.out.println(serde.deserialize(record.key(), record.value()));
                }
            }
        }
    }
}
