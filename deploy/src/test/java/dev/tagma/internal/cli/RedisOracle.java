package dev.tagma.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cli.RespClient.Answer;
import java.io.IOException;
import java.net.UnixDomainSocketAddress;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;

/** A real {@code redis-server}, with whose replies a gateway's are compared. */
final class RedisOracle implements AutoCloseable {
  private static final int PIPELINE = 500;

  private final Process server;
  private final UnixDomainSocketAddress address;

  RedisOracle(Shell shell, Path folder) throws IOException {
    shell.require("redis-server", "redis-server");
    address = UnixDomainSocketAddress.of(folder.resolve("redis.socket"));
    server = shell
        .builder(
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

  /** Runs a seed's script on both, in RESP3 for odd seeds. */
  void compare(GatewayProcess gateway, long seed, int count) throws IOException {
    try (RespClient redis = new RespClient(address);
        RespClient tagma = gateway.connect()) {
      String protocol = Long.toString(2 + seed % 2);
      assertThat(tagma.call("HELLO", protocol)).isEqualTo(redis.call("HELLO", protocol));
      List<List<String>> script = new RedisScript(seed).commands(count);
      List<Answer> expected = comparable(script, run(redis, script));
      List<Answer> actual = comparable(script, run(tagma, script));
      for (int i = 0; i < script.size(); i++) {
        assertThat(actual.get(i))
            .as(
                "seed %s, command %s, the last of %s",
                seed, i, script.subList(Math.max(0, i - 8), i + 1))
            .isEqualTo(expected.get(i));
      }
    }
  }

  @Override
  public void close() {
    server.destroyForcibly().onExit().join();
  }

  private static List<Answer> run(RespClient client, List<List<String>> script) throws IOException {
    List<Answer> answers = new ArrayList<>();
    for (int i = 0; i < script.size(); i += PIPELINE) {
      answers.addAll(client.pipeline(script.subList(i, Math.min(i + PIPELINE, script.size()))));
    }
    return answers;
  }

  /** Takes out what may differ: the order of keys, and the time that has passed. */
  private static List<Answer> comparable(List<List<String>> commands, List<Answer> answers) {
    List<Answer> result = new ArrayList<>();
    List<List<String>> queued = new ArrayList<>();
    for (int i = 0; i < answers.size(); i++) {
      Answer answer = answers.get(i);
      if (answer.text().equals("+QUEUED")) {
        queued.add(commands.get(i));
      }
      String name = commands.get(i).get(0).toUpperCase(Locale.ROOT);
      if (name.equals("MULTI") && answer.text().equals("+OK")) {
        queued.clear();
      }
      result.add(
          switch (name) {
            case "EXEC" -> new Answer(answer.text(), comparable(queued, answer.items()));
            case "KEYS" -> sorted(answer);
            case "SCAN" ->
              new Answer(
                  answer.text(),
                  answer.items().stream().map(RedisOracle::sorted).toList());
            case "TTL" -> inGrains(answer, RedisScript.GRAIN_SECONDS);
            case "PTTL" -> inGrains(answer, RedisScript.GRAIN_SECONDS * 1_000);
            default -> answer;
          });
    }
    return result;
  }

  private static Answer sorted(Answer answer) {
    return new Answer(
        answer.text(),
        answer.items().stream().sorted(Comparator.comparing(Answer::text)).toList());
  }

  private static Answer inGrains(Answer answer, long grain) {
    return answer.text().matches(":[0-9]+")
        ? new Answer(
            (Long.parseLong(answer.text().substring(1)) + grain / 2) / grain + " grains", List.of())
        : answer;
  }
}
