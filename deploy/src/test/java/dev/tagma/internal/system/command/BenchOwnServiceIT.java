package dev.tagma.internal.system.command;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.cli.output.ExitStatus;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Tests {@code tagma bench} on a user's own service, and on a running cluster. */
@Tag("long")
class BenchOwnServiceIT extends ShellTestBase {
  private static final Map<String, String> SOURCES = Map.of(
      "Counter",
      """
      public class Counter implements Service {
        public Bytes execute(Bytes command, Transaction tx) {
          if (!command.toUtf8().equals("add")) throw new IllegalArgumentException("no such command");
          tx.put(command, Bytes.utf8("" + (Long.parseLong(query(command, tx).toUtf8()) + 1)));
          return command;
        }
        public Bytes query(Bytes key, State state) { return state.get(key).orElse(Bytes.utf8("0")); }
      }
      """,
      "Good",
      generator("Good", "return Bytes.utf8(\"add\");"),
      "Mixed",
      generator("Mixed", "return Bytes.utf8(calls++ % 2 == 0 ? \"add\" : \"?\");"),
      "Wrong",
      generator("Wrong", "return Bytes.utf8(\"?\");"),
      "Broken",
      generator("Broken", "throw new IllegalStateException(\"out of ideas\");"));

  @Test
  void aNewClusterRunsTheUsersServiceAndSaysHowOftenItThrew() throws IOException {
    buildJar();
    String service = "--protocol none --service Counter --service-jar own.jar ";

    Shell.CommandResult result = bench(service + "--commands Mixed --json");

    assertThat(new ObjectMapper().readTree(result.ok()).get("opsPerSecond").asLong())
        .isPositive();
    assertThat(result.err()).contains("the service threw in", "no such command");
    bench(service.strip()).assertFailed(ExitStatus.USAGE_ERROR, "--commands or --queries");
    bench(service + "--commands Missing").assertFailed(ExitStatus.USAGE_ERROR, "is not in the jar");
    bench(service + "--commands Counter")
        .assertFailed(ExitStatus.USAGE_ERROR, "must implement Function");
  }

  @Test
  void aRunningClusterGetsCommandsOnlyIfTheUserAllowsWrites() throws IOException {
    buildJar();
    shell.init("c", "--service", "Counter", "--service-jar", "own.jar");
    shell.tagma("up", "c").ok();
    String running = "-c c/client --generator-jar own.jar ";

    bench("-c c/client").assertFailed(ExitStatus.USAGE_ERROR, "this cluster runs 'Counter'");
    bench("-c c/client --dead-backup").assertFailed(ExitStatus.USAGE_ERROR, "is for a new cluster");
    bench(running + "--commands Good").assertFailed(ExitStatus.USAGE_ERROR, "--allow-writes");
    JsonNode figures =
        new ObjectMapper().readTree(bench(running + "--queries Good --json").ok());
    assertThat(figures.get("processes").fieldNames()).toIterable().containsExactly("clients");
    assertThat(count()).isEqualTo("0");

    bench(running + "--commands Good --allow-writes --rate 20").ok();
    assertThat(count()).isEqualTo("20");

    bench(running + "--commands Wrong --allow-writes")
        .assertFailed(ExitStatus.FAILED, "no such command");
    bench(running + "--queries Broken")
        .assertFailed(ExitStatus.FAILED, "the generator Broken threw", "out of ideas");
  }

  @Test
  void ycsbLeavesARunningStoreAsItWas() {
    shell.init("c");
    shell.tagma("up", "c").ok();
    // On a cluster of the benchmark's own, this is the key of the first record.
    Bytes key = Bytes.utf8("user6284781860667377211");
    try (KvClient store = connectKv("c/client")) {
      store.put(key, Bytes.utf8("mine")).join();

      bench("-c c/client --ycsb a --keys 50")
          .assertFailed(ExitStatus.USAGE_ERROR, "--allow-writes");
      bench("-c c/client --ycsb a --keys 50 --allow-writes").ok();

      assertThat(store.scan(Bytes.EMPTY, 100).join().entries())
          .containsExactly(Map.entry(key, Bytes.utf8("mine")));
    }
  }

  private String count() {
    try (TagmaClient client = TagmaClient.connect(folder.resolve("c/client"))) {
      return client.query(Bytes.utf8("add")).join().toUtf8();
    }
  }

  private static String generator(String name, String body) {
    return "public class %s implements Function<RandomGenerator, Bytes> { int calls; public Bytes apply(RandomGenerator random) { %s } }"
        .formatted(name, body);
  }

  private void buildJar() throws IOException {
    for (Map.Entry<String, String> source : SOURCES.entrySet()) {
      Files.writeString(
          folder.resolve(source.getKey() + ".java"),
          "import dev.tagma.*; import java.util.function.*; import java.util.random.*;\n"
              + source.getValue());
    }
    String api = Shell.CHECKOUT.resolve("deploy/target/tagma/lib/tagma-api.jar").toString();
    shell
        .run(
            "sh",
            "-ec",
            "javac --release 17 -cp \"$0\" -d out *.java; jar cf own.jar -C out .",
            api)
        .ok();
  }

  private Shell.CommandResult bench(String options) {
    return shell.tagma(("bench --warmup 0 --seconds 1 --window 4 " + options).split(" "));
  }
}
