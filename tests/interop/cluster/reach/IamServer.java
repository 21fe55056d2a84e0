import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.net.URI;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.security.Provider;
import java.security.Security;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.CallbackHandler;
import javax.security.auth.login.AppConfigurationEntry;
import javax.security.sasl.SaslServer;
import javax.security.sasl.SaslServerFactory;
import org.apache.kafka.common.errors.SaslAuthenticationException;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import software.amazon.awssdk.auth.credentials.AwsBasicCredentials;
import software.amazon.awssdk.auth.credentials.AwsCredentials;
import software.amazon.awssdk.auth.credentials.AwsSessionCredentials;
import software.amazon.awssdk.auth.signer.Aws4Signer;
import software.amazon.awssdk.auth.signer.params.Aws4PresignerParams;
import software.amazon.msk.auth.iam.IAMOAuthBearerToken;
import software.amazon.msk.auth.iam.internals.AWS4SignedPayloadGenerator;
import software.amazon.msk.auth.iam.internals.AuthenticationRequestParams;

/** A broker's side of both IAM logins. It admits only what AWS's own jar would have sent at that second. */
public class IamServer implements AuthenticateCallbackHandler {
    static final String MECHANISM = "AWS_MSK_IAM";
    static final TypeReference<Map<String, String>> FIELDS = new TypeReference<>() {};

    static {
        Provider provider = new Provider("IamServer", "1", "") {};
        provider.put("SaslServerFactory." + MECHANISM, Factory.class.getName());
        Security.addProvider(provider);
    }

    @SuppressWarnings("deprecation") // The signer that the plug-in itself uses.
    static boolean isSignedFor(String host, Map<String, String> sent) throws IOException {
        AwsCredentials keys = sent.get("x-amz-credential").startsWith("ASIA")
                ? AwsSessionCredentials.create("ASIAMADEUP", "key-secret", "a/b+c=~-secret")
                : AwsBasicCredentials.create("AKIAMADEUP", "key-secret");
        var params = AuthenticationRequestParams.create(host, keys, sent.get("user-agent"));
        var plugIn = new AWS4SignedPayloadGenerator();
        Map<String, String> expected = new ObjectMapper().readValue(plugIn.signedPayload(params), FIELDS);

        // The plug-in signs only for the present, so its request is signed again at the client's time.
        var format = DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmssX");
        Instant then = format.parse(sent.get("x-amz-date"), Instant::from);
        var request = plugIn.presignRequest(params).toBuilder();
        List.copyOf(request.rawQueryParameters().keySet()).stream()
                .filter(name -> name.startsWith("X-Amz-"))
                .forEach(request::removeQueryParameter);
        var again = Aws4PresignerParams.builder()
                .awsCredentials(keys)
                .signingRegion(params.getRegion())
                .signingName(params.getServiceScope())
                .signingClockOverride(Clock.fixed(then, ZoneOffset.UTC))
                .expirationTime(then.plus(Duration.ofMinutes(15)));
        Aws4Signer.create().presign(request.build(), again.build())
                .forEachRawQueryParameter((name, values) -> expected.put(name.toLowerCase(), values.get(0)));
        return expected.equals(sent) && Duration.between(then, Instant.now()).abs().toMinutes() < 5;
    }

    @Override
    public void handle(Callback[] callbacks) throws IOException {
        if (callbacks[0] instanceof OAuthBearerValidatorCallback callback) {
            URI url = URI.create(new String(Base64.getUrlDecoder().decode(callback.tokenValue())));
            Map<String, String> sent = new HashMap<>(Map.of("host", url.getHost(), "version", "2020_10_22"));
            for (String pair : url.getRawQuery().split("&")) {
                String[] parts = pair.split("=");
                sent.put(parts[0].toLowerCase(), URLDecoder.decode(parts[1], StandardCharsets.UTF_8));
            }
            if (!isSignedFor("kafka.eu-west-1.amazonaws.com", sent)) {
                callback.error("invalid_token", null, null);
                return;
            }
            try {
                callback.token(new IAMOAuthBearerToken(callback.tokenValue()));
            } catch (java.net.URISyntaxException error) {
                throw new IOException(error);
            }
        }
    }

    @Override
    public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> entries) {}

    @Override
    public void close() {}

    public static class Factory implements SaslServerFactory {
        public SaslServer createSaslServer(String mechanism, String protocol, String host, Map<String, ?> settings, CallbackHandler handler) {
            return new Exchange();
        }

        public String[] getMechanismNames(Map<String, ?> settings) {
            return new String[] {MECHANISM};
        }
    }

    static class Exchange implements SaslServer {
        boolean isComplete;

        public byte[] evaluateResponse(byte[] payload) {
            try {
                isComplete = isSignedFor(System.getProperty("iam.host"), new ObjectMapper().readValue(payload, FIELDS));
            } catch (IOException error) {
                throw new SaslAuthenticationException("Invalid payload");
            }
            if (!isComplete) {
                throw new SaslAuthenticationException("Access denied");
            }
            return "{\"version\":\"2020_10_22\",\"request-id\":\"1\"}".getBytes();
        }

        public boolean isComplete() { return isComplete; }
        public String getMechanismName() { return MECHANISM; }
        public String getAuthorizationID() { return "iam"; }
        public byte[] unwrap(byte[] bytes, int offset, int length) { throw new IllegalStateException(); }
        public byte[] wrap(byte[] bytes, int offset, int length) { throw new IllegalStateException(); }
        public Object getNegotiatedProperty(String name) { return null; }
        public void dispose() {}
    }
}
