import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.WakeupException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The Java client. The variable {@code GROUP_PROTOCOL} picks the group protocol. */
public final class Client {
    private Client() {}

    public static void main(String[] args) throws Exception {
        Map<String, Object> config = new HashMap<>(Map.of("bootstrap.servers", args[1]));
        if (args[0].equals("produce")) {
            produce(config, args[2]);
        } else {
            config.put("group.id", args[3]);
            config.put("group.protocol", System.getenv("GROUP_PROTOCOL"));
            consume(config, args[2]);
        }
    }

    private static void produce(Map<String, Object> config, String topic) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var text = new StringSerializer();
        try (var producer = new KafkaProducer<>(config, text, text)) {
            var sends = input.lines().map(line -> producer.send(new ProducerRecord<>(topic, line, line)));
            for (var sent : sends.toList()) {
                sent.get();
            }
        }
    }

    private static void consume(Map<String, Object> config, String topic) {
        var text = new StringDeserializer();
        var consumer = new KafkaConsumer<>(config, text, text);
        var closed = new CompletableFuture<Void>();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            consumer.wakeup();
            closed.join();
        }));
        try (consumer) {
            consumer.subscribe(List.of(topic));
            while (true) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    System.out.println(record.partition() + " " + record.offset() + " " + record.value());
                }
            }
        } catch (WakeupException stopped) {
            // Asked to stop. Closing has committed and left the group.
        } finally {
            closed.complete(null);
        }
    }
}
