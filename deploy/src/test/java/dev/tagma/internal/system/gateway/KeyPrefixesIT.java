package dev.tagma.internal.system.gateway;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.system.fixture.GatewayProcess;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Tests that two parties can share a real cluster's key-value store, each with its own gateway. */
@Tag("long")
class KeyPrefixesIT extends ShellTestBase {
  @Test
  void eachPartyReachesOnlyItsOwnKeysAndTheAdminNone() throws IOException {
    shell.requireTool("redis-cli", "redis-tools");
    shell.init("c");
    shell.tagma("up", "c").ok();
    shell.tagma("kv", "-c", "c/admin", "put", "bo:old", "before").ok();
    shell.admin("add-client", "ann", "--prefix", "ann:", "--prefix", "shared:").ok();
    shell.admin("add-client", "bo", "--prefix", "bo:", "--prefix", "shared:").ok();

    try (GatewayProcess ann = GatewayProcess.redis(shell, "c/ann");
        GatewayProcess bo = GatewayProcess.redis(shell, "c/bo")) {
      assertThat(redisCli(ann, "mset ann:1 a shared:n 1")).isEqualTo("OK");
      assertThat(redisCli(bo, "incr shared:n")).isEqualTo("2");
      for (String command : new String[] {"get bo:old", "mset ann:1 x bo:old x", "unlink bo:old"}) {
        assertThat(redisCli(ann, command)).startsWith("NOPERM ").endsWith("'bo:old'");
      }
      assertThat(redisCli(ann, "<<END\nmulti\ndel ann:1\nexpire bo:old 0\nexec\nEND"))
          .startsWith("OK\nQUEUED\nQUEUED\nNOPERM ");
      assertThat(redisCli(ann, "get ann:1")).isEqualTo("a");
      assertThat(redisCli(bo, "get bo:old")).isEqualTo("before");

      // These are one-round reads for ann. For bo they are ordered, since a key has an expiry.
      assertThat(redisCli(bo, "set bo:1 b ex 9999")).isEqualTo("OK");
      assertThat(redisCli(ann, "--scan")).isEqualTo("ann:1\nshared:n");
      assertThat(redisCli(ann, "dbsize")).isEqualTo("2");
      assertThat(redisCli(bo, "keys '*'")).isEqualTo("bo:1\nbo:old\nshared:n");
      assertThat(redisCli(bo, "dbsize")).isEqualTo("3");

      assertThat(shell.tagma("kv", "-c", "c/ann", "scan").ok())
          .isEqualTo("ann:1\ta\nshared:n\t2\n");
      shell.tagma("kv", "-c", "c/ann", "del", "bo:1").assertFailed(1, "key-prefixes", "'bo:1'");
      shell.tagma("kv", "-c", "c/admin", "scan").assertFailed(1, "may reach no keys");

      // A change of prefixes applies to a gateway that is already running.
      shell.admin("set-client", "ann", "--prefix", "ann:").ok();
      assertThat(redisCli(ann, "get shared:n")).startsWith("NOPERM ");
      shell.admin("set-client", "admin", "--prefix", "").ok();
      assertThat(shell.tagma("kv", "-c", "c/admin", "scan").ok()).hasLineCount(4);
    }
  }

  /** Runs {@code redis-cli} with the rest of a shell's command line, and returns its output. */
  private String redisCli(GatewayProcess gateway, String rest) {
    return shell
        .run("sh", "-c", "redis-cli -p " + gateway.port() + " " + rest)
        .out()
        .strip();
  }
}
