import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.common.utils.Utils;

/**
 * A producer, and consumers with a pace that commit automatically. Arguments: ADDRESS POISON.
 *
 * <p>A line {@code CLIENT PACE NAME PROTOCOL COMMIT_MS BACKOFF_MS ON_POISON} starts one, and {@code CLIENT PACE}
 * changes its records a second: at zero it hangs, and below that it leaves.
 * {@code send TOPIC PARTITION COUNT KEY VALUE} produces, with {@code -} for any key or value.
 */
public final class Members {
    private static final long REST_MS = 250;

    private final String[] args;
    private final String[] order;
    private volatile double pace;

    private Members(String[] args, String[] order) {
        this.args = args;
        this.order = order;
        this.pace = Double.parseDouble(order[1]);
    }

    public static void main(String[] args) {
        Map<String, Members> members = new HashMap<>();
        Map<String, Object> settings = Map.of("bootstrap.servers", args[0], "linger.ms", 200);
        var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
        new BufferedReader(new InputStreamReader(System.in)).lines().map(line -> line.split(" ")).forEach(order -> {
            if (order[0].equals("send")) {
                send(producer, order);
            } else if (order.length > 2) {
                members.put(order[0], new Members(args, order));
                new Thread(members.get(order[0])::live).start();
            } else {
                members.get(order[0]).pace = Double.parseDouble(order[1]);
            }
        });
        System.exit(0);
    }

    private static void send(KafkaProducer<String, String> producer, String[] order) {
        for (int number : new Random().ints(Long.parseLong(order[3]), 100, 10_000).toArray()) {
            String key = order[4].equals("-") ? "customer-" + number : order[4];
            String value = order[5].equals("-") ? "{\"order\":" + number + "}" : order[5];
            producer.send(new ProducerRecord<>(order[1], Integer.valueOf(order[2]), key, value));
        }
    }

    private void live() {
        Map<String, Object> settings = new HashMap<>(Map.of(
                "bootstrap.servers", args[0],
                "client.id", order[0],
                "group.id", order[2],
                "group.protocol", order[3],
                "auto.commit.interval.ms", order[4],
                "auto.offset.reset", "earliest",
                "isolation.level", "read_committed",
                "fetch.max.wait.ms", 2_000,
                "max.poll.records", 20));
        for (String patience : List.of("max.poll.interval.ms", "metadata.max.age.ms", "connections.max.idle.ms")) {
            settings.put(patience, 3_600_000);
        }
        while (pace >= 0) {
            try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
                consumer.subscribe(List.of(order[2]));
                consume(consumer);
            }
            Utils.sleep(Long.parseLong(order[5]));
        }
    }

    private void consume(KafkaConsumer<String, String> consumer) {
        double busyUntil = System.currentTimeMillis();
        boolean blocked = false;
        for (double now = pace; now >= 0; now = pace) {
            if (now == 0 || blocked || busyUntil > System.currentTimeMillis()) {
                Utils.sleep(REST_MS);
                continue;
            }
            var records = consumer.poll(Duration.ofSeconds(1));
            // Time that a busy machine takes is made up for, within a second.
            busyUntil = Math.max(busyUntil, System.currentTimeMillis() - 1_000) + records.count() * 1_000 / now;
            for (TopicPartition partition : records.partitions()) {
                var poison = records.records(partition).stream().filter(it -> it.value().equals(args[1])).findFirst();
                if (poison.isEmpty()) {
                    continue;
                }
                blocked = order[6].equals("BlockingPoison");
                if (!blocked) {
                    consumer.seek(partition, poison.get().offset());
                    consumer.pause(List.of(partition));
                }
                if (order[6].equals("DeadlyPoison")) {
                    return;
                }
            }
        }
    }
}
