package dev.tagma.internal.system.gateway;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.system.fixture.GatewayProcess;
import dev.tagma.internal.system.fixture.RespClient;
import dev.tagma.internal.system.fixture.RespClient.RespReply;
import dev.tagma.internal.system.fixture.Shell;
import java.io.IOException;
import java.net.UnixDomainSocketAddress;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;

/** A real {@code redis-server} process, whose replies are the reference for a gateway's replies. */
final class ReferenceRedisServer implements AutoCloseable {
  private static final int PIPELINE_DEPTH = 500;

  private final Process server;
  private final UnixDomainSocketAddress address;

  ReferenceRedisServer(Shell shell, Path folder) throws IOException {
    shell.requireTool("redis-server", "redis-server");
    address = UnixDomainSocketAddress.of(folder.resolve("redis.socket"));
    server = shell
        .processBuilder(
            "redis-server",
            "--port",
            "0",
            "--unixsocket",
            address.getPath().toString(),
            "--save",
            "",
            "--databases",
            "1")
        .redirectErrorStream(true)
        .start();
    assertThat(server
            .inputReader(UTF_8)
            .lines()
            .anyMatch(line -> line.toLowerCase(Locale.ROOT).contains("ready to accept")))
        .as("redis-server started")
        .isTrue();
  }

  /**
   * Sends about {@code count} random commands to both Redis and the gateway, and asserts that all
   * replies match. An odd seed uses RESP3, and an even seed RESP2.
   */
  void assertSameReplies(GatewayProcess gateway, long seed, int count) throws IOException {
    try (RespClient redis = new RespClient(address);
        RespClient tagma = gateway.connect()) {
      String protocol = Long.toString(2 + seed % 2);
      assertThat(tagma.call("HELLO", protocol)).isEqualTo(redis.call("HELLO", protocol));
      List<List<String>> commands = new RedisCommandGenerator(seed).generate(count);
      List<RespReply> expected = normalise(commands, sendAll(redis, commands));
      List<RespReply> actual = normalise(commands, sendAll(tagma, commands));
      for (int i = 0; i < commands.size(); i++) {
        assertThat(actual.get(i))
            .as(
                "seed %s, command %s, the last of %s",
                seed, i, commands.subList(Math.max(0, i - 8), i + 1))
            .isEqualTo(expected.get(i));
      }
    }
  }

  @Override
  public void close() {
    server.destroyForcibly().onExit().join();
  }

  private static List<RespReply> sendAll(RespClient client, List<List<String>> commands)
      throws IOException {
    List<RespReply> replies = new ArrayList<>();
    for (int i = 0; i < commands.size(); i += PIPELINE_DEPTH) {
      replies.addAll(
          client.pipeline(commands.subList(i, Math.min(i + PIPELINE_DEPTH, commands.size()))));
    }
    return replies;
  }

  /**
   * Returns the replies without what may rightly differ between two servers. Lists of keys are
   * sorted, and remaining lifetimes are rounded. The replies within an EXEC reply are treated
   * alike.
   */
  private static List<RespReply> normalise(List<List<String>> commands, List<RespReply> replies) {
    List<RespReply> result = new ArrayList<>();
    List<List<String>> queued = new ArrayList<>();
    for (int i = 0; i < replies.size(); i++) {
      RespReply reply = replies.get(i);
      if (reply.text().equals("+QUEUED")) {
        queued.add(commands.get(i));
      }
      String name = commands.get(i).get(0).toUpperCase(Locale.ROOT);
      if (name.equals("MULTI") && reply.text().equals("+OK")) {
        queued.clear();
      }
      result.add(
          switch (name) {
            case "EXEC" -> new RespReply(reply.text(), normalise(queued, reply.items()));
            case "KEYS" -> sorted(reply);
            case "SCAN" ->
              new RespReply(
                  reply.text(),
                  reply.items().stream().map(ReferenceRedisServer::sorted).toList());
            case "TTL" -> roundLifetime(reply, RedisCommandGenerator.LIFETIME_UNIT_SECONDS);
            case "PTTL" ->
              roundLifetime(reply, RedisCommandGenerator.LIFETIME_UNIT_SECONDS * 1_000);
            default -> reply;
          });
    }
    return result;
  }

  private static RespReply sorted(RespReply reply) {
    return new RespReply(
        reply.text(),
        reply.items().stream().sorted(Comparator.comparing(RespReply::text)).toList());
  }

  /**
   * Rounds a remaining lifetime to the nearest multiple of {@code unit}, which hides the time that
   * has passed. Any other reply is returned unchanged.
   */
  private static RespReply roundLifetime(RespReply reply, long unit) {
    return reply.text().matches(":[0-9]+")
        ? new RespReply(
            (Long.parseLong(reply.text().substring(1)) + unit / 2) / unit + " units", List.of())
        : reply;
  }
}
