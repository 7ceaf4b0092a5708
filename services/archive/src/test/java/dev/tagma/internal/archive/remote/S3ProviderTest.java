package dev.tagma.internal.archive.remote;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import com.sun.net.httpserver.HttpServer;
import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.codec.Digest;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests the S3 client against a fake bucket, with faults that MinIO cannot be made to show. */
class S3ProviderTest {
  private static final byte[] OBJECT = "the true bytes".getBytes(UTF_8);
  private static final ObjectName NAME = new ObjectName(ObjectName.Kind.SHARD, Digest.of(OBJECT));

  private HttpServer server;
  private Provider provider;

  /**
   * Answers the requests for every version except the true one, which is listed between a newer and
   * an older version.
   */
  private volatile HttpHandler otherVersions;

  @BeforeEach
  void start() throws IOException {
    server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    server.createContext("/", this::answer);
    server.start();
    provider = new S3Provider(
        new ProviderConfig.S3(
            "bucket",
            "us-east-1",
            Optional.of(URI.create("http://127.0.0.1:" + server.getAddress().getPort())),
            Optional.of(Map.entry("access", "secret"))),
        NAME.hash(),
        Duration.ofSeconds(5));
  }

  @AfterEach
  void stop() throws IOException {
    provider.close();
    server.stop(0);
  }

  @ParameterizedTest
  @ValueSource(ints = {400, 403, 404, 405})
  void aVersionThatIsRefusedHidesNoOther(int status) throws IOException {
    otherVersions = exchange -> exchange.sendResponseHeaders(status, -1);
    assertThat(provider.read(NAME).orElseThrow()).isEqualTo(OBJECT);
    assertThat(provider.expiry(NAME))
        .isEqualTo(Instant.parse("2030-01-01T00:00:00Z").getEpochSecond());
  }

  @Test
  void anEndlessVersionHidesNoOther() throws IOException {
    otherVersions = exchange -> sendEndlessBody(exchange, 1 << 16, 0);
    assertThat(provider.read(NAME).orElseThrow()).isEqualTo(OBJECT);
  }

  @Test
  @Tag("long")
  void aBodyThatArrivesTooSlowlyTimesOut() {
    otherVersions = exchange -> sendEndlessBody(exchange, 1, 50);
    assertThatThrownBy(() -> provider.read(NAME))
        .hasMessage("it did not send an object within 5 s");
  }

  @Test
  void aKeyThatXmlCannotHoldHidesNoSnapshot() throws IOException {
    assertThat(provider.snapshots()).isEqualTo(new Provider.Listing(List.of(NAME.hash()), true));
  }

  @ParameterizedTest
  @CsvSource({"100000, false", "0, true"})
  void aListThatStopsAtALimitIsIncompleteAndKeepsWhatItFound(int junkKeys, boolean isEndless)
      throws IOException {
    byte[] page = ("<ListVersionsResult><IsTruncated>" + isEndless + "</IsTruncated>"
            + "<Version><Key>tagma-1/" + NAME.hash() + "/snapshots/" + NAME.hash()
            + "</Key></Version>"
            + "<Version><Key>junk</Key></Version>".repeat(junkKeys) + "</ListVersionsResult>")
        .getBytes(UTF_8);
    server.removeContext("/");
    server.createContext("/", exchange -> {
      try (exchange) {
        // On a connection that is reused, each page would wait for a delayed TCP acknowledgement.
        exchange.getResponseHeaders().add("Connection", "close");
        send(exchange, page);
      }
    });
    assertThat(provider.snapshots()).isEqualTo(new Provider.Listing(List.of(NAME.hash()), false));
  }

  @ParameterizedTest
  @ValueSource(ints = {200, 403})
  void nothingMoreIsSentWithoutThePermissionToSeeLocks(int status) {
    AtomicInteger puts = new AtomicInteger();
    otherVersions = exchange -> {
      boolean isPut = exchange.getRequestMethod().equals("PUT");
      puts.addAndGet(isPut ? 1 : 0);
      exchange.getRequestBody().readAllBytes();
      exchange.sendResponseHeaders(isPut ? 200 : status, -1);
    };
    for (int attempt = 0; attempt < 2; attempt++) {
      assertThatThrownBy(() -> provider.write(NAME, OBJECT, 2_000_000_000))
          .hasMessageContaining("s3:GetObjectRetention");
    }
    assertThat(puts).hasValue(1);
  }

  private void answer(HttpExchange exchange) throws IOException {
    String query = String.valueOf(exchange.getRequestURI().getQuery());
    try (exchange) {
      if (query.contains("/snapshots/")) {
        boolean encodes = query.contains("encoding-type=url");
        String key = "<Version><Key>tagma-1/" + NAME.hash() + "/snapshots/%s</Key></Version>";
        send(
            exchange,
            ("<ListVersionsResult>" + (encodes ? "<EncodingType>url</EncodingType>" : "")
                    + key.formatted(encodes ? "%01" : "&#x1;") + key.formatted(NAME.hash())
                    + "</ListVersionsResult>")
                .getBytes(UTF_8));
      } else if (query.contains("prefix=")) {
        String version = "<Version><Key>tagma-1/" + NAME.hash() + "/" + NAME
            + "</Key><VersionId>%s</VersionId></Version>";
        send(
            exchange,
            Stream.of("newer", "true", "older")
                .map(version::formatted)
                .collect(Collectors.joining("", "<ListVersionsResult>", "</ListVersionsResult>"))
                .getBytes(UTF_8));
      } else if (query.equals("versionId=true")) {
        exchange.getResponseHeaders().add("x-amz-object-lock-mode", "COMPLIANCE");
        exchange
            .getResponseHeaders()
            .add("x-amz-object-lock-retain-until-date", "2030-01-01T00:00:00Z");
        send(exchange, exchange.getRequestMethod().equals("HEAD") ? new byte[0] : OBJECT);
      } else {
        otherVersions.handle(exchange);
      }
    }
  }

  private static void send(HttpExchange exchange, byte[] body) throws IOException {
    exchange.sendResponseHeaders(200, body.length == 0 ? -1 : body.length);
    exchange.getResponseBody().write(body);
  }

  /** Sends an endless body, until the client closes the connection. */
  private static void sendEndlessBody(HttpExchange exchange, int bytes, long pauseMillis)
      throws IOException {
    exchange.sendResponseHeaders(200, 0);
    while (true) {
      exchange.getResponseBody().write(new byte[bytes]);
      exchange.getResponseBody().flush();
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(pauseMillis));
    }
  }
}
