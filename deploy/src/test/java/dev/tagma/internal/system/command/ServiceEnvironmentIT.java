package dev.tagma.internal.system.command;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests that a service sees a fixed locale, time zone and charset, whatever its host has. It also
 * tests how the service's exceptions reach its callers and the replicas' output.
 */
@Tag("long")
class ServiceEnvironmentIT extends ShellTestBase {
  private static final String SOURCE = """
      import dev.tagma.*;
      public class Probe implements Service {
        public static class NoAccount extends RuntimeException {
          NoAccount() { super("NO_ACCOUNT"); }
        }
        public Bytes execute(Bytes command, Transaction tx) {
          return switch (command.toUtf8()) {
            case "host" -> Bytes.utf8(String.format("%s %.1f %s %s", "I".toLowerCase(), 0.5,
                "\\u00fc".getBytes().length, new java.util.Date(0)));
            case "account" -> tx.get(command).orElseThrow(NoAccount::new);
            case "bug" -> tx.get(command).orElse(null).concat(command);
            default -> throw new IllegalArgumentException("refused " + command.toUtf8());
          };
        }
        public Bytes query(Bytes query, State state) { return query; }
      }
      """;

  @Test
  void aServiceDoesNotSeeItsHostsLocaleAndItsExceptionsAreReported() throws IOException {
    Files.writeString(folder.resolve("Probe.java"), SOURCE);
    shell
        .run("javac", "-cp", Shell.TAGMA.resolveSibling("../lib") + "/*", "-d", "out", "Probe.java")
        .ok();
    shell.run("jar", "cf", "probe.jar", "-C", "out", ".").ok();
    shell.init("c", "--service", "Probe", "--service-jar", "probe.jar");
    shell.export(
        "TAGMA_OPTS",
        "-XX:TieredStopAtLevel=1 -Duser.language=tr -Duser.country=TR"
            + " -Duser.timezone=Europe/Istanbul -Dfile.encoding=ISO-8859-9");
    shell.tagma("up", "c").ok();

    try (TagmaClient client =
        TagmaClient.connect(folder.resolve("c/client"), Duration.ofMinutes(1))) {
      assertThat(client.submit(Bytes.utf8("host")).join().toUtf8())
          .isEqualTo("i 0.5 2 Thu Jan 01 00:00:00 UTC 1970");
      assertThatThrownBy(client.submit(Bytes.utf8("account"))::join)
          .hasMessageContaining("NO_ACCOUNT");
      for (int i = 0; i < 20; i++) {
        assertThatThrownBy(client.submit(Bytes.utf8("" + i))::join).hasMessageContaining("refused");
      }
      assertThatThrownBy(client.submit(Bytes.utf8("bug"))::join)
          .hasMessageContaining("NullPointerException");
    }
    assertThat(replicaOutput(0) + replicaOutput(1) + replicaOutput(2))
        .contains("NullPointerException");
  }
}
