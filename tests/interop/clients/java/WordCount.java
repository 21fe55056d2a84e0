import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Produced;

/** Kafka Streams, counting values exactly once: ADDRESS APPLICATION INPUT OUTPUT STATE_FOLDER. */
public final class WordCount {
    private WordCount() {}

    public static void main(String[] args) {
        var config = new Properties();
        config.put("bootstrap.servers", args[0]);
        config.put("application.id", args[1]);
        config.put("state.dir", args[4]);
        config.put("processing.guarantee", "exactly_once_v2");

        var text = Serdes.String();
        var builder = new StreamsBuilder();
        builder.stream(args[2], Consumed.with(text, text))
                .groupBy((key, word) -> word, Grouped.with(text, text))
                .count()
                .toStream()
                .mapValues(count -> count.toString())
                .to(args[3], Produced.with(text, text));

        var streams = new KafkaStreams(builder.build(), config);
        // Streams otherwise stays in its group until the session times out.
        var leaving = CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP);
        Runtime.getRuntime().addShutdownHook(new Thread(() -> streams.close(leaving)));
        streams.start();
    }
}
