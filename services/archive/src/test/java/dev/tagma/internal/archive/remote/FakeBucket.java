package dev.tagma.internal.archive.remote;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * A fake S3 bucket with versions and locks, on the loopback interface. A test can replace its
 * answers.
 */
final class FakeBucket implements AutoCloseable {
  /** One version of an object. Its version id is its index in {@link #versions}. */
  @SuppressWarnings("ArrayRecordComponent") // Versions are never compared.
  record Version(String key, byte[] bytes, String lockedUntil) {}

  /**
   * A hook that may answer a GET or a HEAD of a version instead of the bucket, and returns whether
   * it did.
   */
  interface Fault {
    boolean answers(HttpExchange exchange, Version version) throws IOException;
  }

  final List<Version> versions = new CopyOnWriteArrayList<>();
  volatile Fault fault = (exchange, version) -> false;

  private final HttpServer server;

  FakeBucket() throws IOException {
    server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    server.createContext("/", this::answer);
    server.start();
  }

  ProviderConfig.S3 config() {
    return new ProviderConfig.S3(
        "bucket",
        "us-east-1",
        Optional.of(URI.create("http://127.0.0.1:" + server.getAddress().getPort())),
        Optional.of(Map.entry("access", "secret")));
  }

  static void refuse(HttpExchange exchange, int status, String code, String message)
      throws IOException {
    send(
        exchange,
        status,
        "<Error><Code>%s</Code><Message>%s</Message></Error>"
            .formatted(code, message)
            .getBytes(UTF_8));
  }

  @Override
  public void close() {
    server.stop(0);
  }

  private void answer(HttpExchange exchange) throws IOException {
    String key = exchange.getRequestURI().getPath().replaceFirst("/bucket/?", "");
    String query = String.valueOf(exchange.getRequestURI().getQuery());
    try (exchange) {
      if (query.contains("retention")) {
        exchange.getRequestBody().readAllBytes();
        send(exchange, 200, new byte[0]);
      } else if (exchange.getRequestMethod().equals("PUT")) {
        exchange.getResponseHeaders().add("x-amz-version-id", Integer.toString(versions.size()));
        versions.add(new Version(
            key,
            body(exchange),
            exchange.getRequestHeaders().getFirst("x-amz-object-lock-retain-until-date")));
        send(exchange, 200, new byte[0]);
      } else if (key.isEmpty()) {
        list(exchange, query.replaceFirst(".*prefix=([^&]*).*", "$1"));
      } else {
        get(
            exchange,
            query.startsWith("versionId=")
                ? Optional.of(
                    versions.get(Integer.parseInt(query.substring("versionId=".length()))))
                : versions.stream()
                    .filter(version -> version.key().equals(key))
                    .reduce((older, newer) -> newer));
      }
    }
  }

  private void list(HttpExchange exchange, String prefix) throws IOException {
    StringBuilder xml = new StringBuilder("<ListVersionsResult>");
    for (int id = versions.size() - 1; id >= 0; id--) {
      if (versions.get(id).key().startsWith(prefix)) {
        xml.append("<Version><Key>%s</Key><VersionId>%s</VersionId></Version>"
            .formatted(versions.get(id).key(), id));
      }
    }
    send(exchange, 200, (xml + "</ListVersionsResult>").getBytes(UTF_8));
  }

  private void get(HttpExchange exchange, Optional<Version> version) throws IOException {
    if (version.isEmpty()) {
      // Amazon answers a missing key with 403 if the credentials lack s3:ListBucket.
      refuse(exchange, 403, "AccessDenied", "Access Denied");
    } else if (!fault.answers(exchange, version.get())) {
      exchange.getResponseHeaders().add("x-amz-object-lock-mode", "COMPLIANCE");
      exchange
          .getResponseHeaders()
          .add("x-amz-object-lock-retain-until-date", version.get().lockedUntil());
      send(exchange, 200, version.get().bytes());
    }
  }

  /**
   * Reads a request's body, and removes the framing of the signed chunks that the S3 client uses
   * over plain HTTP.
   */
  private static byte[] body(HttpExchange exchange) throws IOException {
    byte[] raw = exchange.getRequestBody().readAllBytes();
    String text = new String(raw, ISO_8859_1);
    ByteArrayOutputStream body = new ByteArrayOutputStream();
    for (int at = 0; at < raw.length; ) {
      int length = Integer.parseInt(text.substring(at, text.indexOf(';', at)), 16);
      int start = text.indexOf("\r\n", at) + 2;
      body.write(raw, start, length);
      at = start + length + 2;
    }
    return body.toByteArray();
  }

  private static void send(HttpExchange exchange, int status, byte[] body) throws IOException {
    boolean hasBody = body.length > 0 && !exchange.getRequestMethod().equals("HEAD");
    exchange.sendResponseHeaders(status, hasBody ? body.length : -1);
    if (hasBody) {
      exchange.getResponseBody().write(body);
    }
  }
}
