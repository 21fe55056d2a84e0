import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.connect.cli.ConnectDistributed;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;

/**
 * Applications with Kafka's default settings: KIND ADDRESS NAME..., where a name is both a group and its topic.
 * A record's value is the milliseconds of work that it takes, or {@code poison}.
 */
public final class Applications {
    private static final String POISON = "poison";
    private static final long RESTART_MS = 10_000;

    private Applications() {}

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "streams" -> List.of(args).subList(2, args.length).forEach(name -> streams(args[1], name));
            case "connect" -> connect(args[1], args[2], args[3]);
            case "killed" -> consume(args[1], args[2], () -> Runtime.getRuntime().halt(1));
            default -> {
                // The broker cannot tell this from a new process, which would cost far more.
                while (true) {
                    consume(args[1], args[2], () -> {});
                    Utils.sleep(RESTART_MS);
                }
            }
        }
    }

    /** Works behind a repartition topic, which Streams trims to its own commit. Poison stops it. */
    private static void streams(String address, String name) {
        var config = new Properties();
        config.putAll(Map.of("bootstrap.servers", address, "application.id", name, "state.dir", "state"));
        if (name.startsWith("streams-eager")) {
            config.put("processing.guarantee", "exactly_once_v2");
            config.put("repartition.purge.interval.ms", "100");
        }
        config.put("default.key.serde", Serdes.StringSerde.class);
        config.put("default.value.serde", Serdes.StringSerde.class);
        var builder = new StreamsBuilder();
        builder.stream(name, Consumed.with(Serdes.String(), Serdes.String()))
                .repartition()
                .foreach((key, value) -> Utils.sleep(Long.parseLong(value)));
        new KafkaStreams(builder.build(), config).start();
    }

    private static void connect(String address, String group, String listener) throws Exception {
        var config = new StringBuilder("plugin.discovery=service_load\n");
        config.append("bootstrap.servers=%s\ngroup.id=%s\nlisteners=http://%s\n".formatted(address, group, listener));
        for (var part : List.of("key", "value")) {
            config.append(part).append(".converter=org.apache.kafka.connect.storage.StringConverter\n");
        }
        for (var store : List.of("config", "offset", "status")) {
            config.append("%1$s.storage.topic=%2$s-%1$s\n%1$s.storage.replication.factor=1\n".formatted(store, group));
        }
        config.append("offset.storage.partitions=1\nstatus.storage.partitions=1\nplugin.path=plugins\n");
        var services = Files.createDirectories(Path.of("plugins/sink/META-INF/services"));
        Files.writeString(services.resolve(SinkConnector.class.getName()), Sink.class.getName());
        ConnectDistributed.main(new String[] {Files.writeString(Path.of("worker.properties"), config).toString()});
    }

    /** Commits each record that it has handled, and ends at poison. */
    private static void consume(String address, String name, Runnable crash) {
        Map<String, Object> config = Map.of(
                "bootstrap.servers", address,
                "group.id", name,
                "auto.offset.reset", "earliest",
                "enable.auto.commit", false);
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(name));
            while (true) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    if (record.value().equals(POISON)) {
                        crash.run();
                        return;
                    }
                    var partition = new TopicPartition(name, record.partition());
                    consumer.commitSync(Map.of(partition, new OffsetAndMetadata(record.offset() + 1)));
                }
            }
        }
    }

    /** A sink that does nothing but take its time. */
    public static final class Sink extends SinkConnector {
        @Override
        public String version() {
            return "1";
        }

        @Override
        public void start(Map<String, String> settings) {}

        @Override
        public Class<? extends Task> taskClass() {
            return Work.class;
        }

        @Override
        public List<Map<String, String>> taskConfigs(int most) {
            return List.of(Map.of());
        }

        @Override
        public void stop() {}

        @Override
        public ConfigDef config() {
            return new ConfigDef();
        }
    }

    /** Poison fails the task, which Connect does not restart. */
    public static final class Work extends SinkTask {
        @Override
        public String version() {
            return "1";
        }

        @Override
        public void start(Map<String, String> settings) {}

        @Override
        public void put(Collection<SinkRecord> records) {
            records.forEach(record -> Utils.sleep(Long.parseLong((String) record.value())));
        }

        @Override
        public void stop() {}
    }
}
