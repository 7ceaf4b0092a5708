package dev.tagma.internal.system.admin;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.client.NotExecutedException;
import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.system.fixture.GatewayProcess;
import dev.tagma.internal.system.fixture.RespClient;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.kv.KvClient;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests adding and revoking clients on a real cluster, and that each client can do only what its
 * role allows.
 */
@Tag("long")
class ClientRolesIT extends ShellTestBase {
  private static final Bytes KEY = Bytes.utf8("n");

  @Test
  void onlyAnAdminReconfiguresAndNeitherAReaderNorARevokedClientWrites() throws Exception {
    shell.init("c");
    shell.tagma("up", "c").ok();
    assertThat(shell.admin("add-client", "Reader", "--role", "read-only").ok())
        .contains("Epoch 1", "c/reader");

    try (KvClient writer = connectKv("c/client");
        KvClient reader = connectKv("c/reader")) {
      assertThat(writer.increment(KEY, 1).join()).isEqualTo(1);
      assertThatThrownBy(reader.increment(KEY, 1)::join)
          .hasCauseInstanceOf(NotExecutedException.class);
      shell
          .tagma("admin", "-c", "c/client", "revoke-client", "reader")
          .assertFailed(2, "is not an admin");
      assertThat(submitAdminCommandAs("c/client"))
          .isEqualTo(new CallOutcome.NotExecuted("only an admin may do this", List.of(), true));
      assertThat(submitAdminCommandAs("c/reader")).isInstanceOf(CallOutcome.NotExecuted.class);
      shell.admin("revoke-client", "admin").assertFailed(2, "no admin would be left");

      Folders.copy(folder.resolve("c/client"), folder.resolve("stale"));
      assertThat(shell.admin("revoke-client", "client").ok()).contains("Epoch 2");

      assertThatThrownBy(writer.increment(KEY, 1)::join).hasMessageContaining("has been revoked");
      try (GatewayProcess gateway = GatewayProcess.redis(shell, "stale");
          RespClient redis = gateway.connect()) {
        assertThat(redis.call("INCR", "n"))
            .startsWith("-ERR not executed")
            .contains("has been revoked");
      }
      assertThat(reader.get(KEY).join()).contains(Bytes.utf8("1"));
    }
  }

  /**
   * Submits an admin command that revokes the client {@code reader}, from the given client folder.
   * It skips the role check of {@code tagma admin}, so that the replicas themselves must refuse the
   * command.
   */
  private CallOutcome submitAdminCommandAs(String client) {
    try (AdminClient admin = new AdminClient(ClientFolder.read(folder.resolve(client)))) {
      ConfigBuilder builder = new ConfigBuilder(ClusterFile.read(folder.resolve("c")));
      builder.removeClient(new ClientId("reader"));
      return admin.order(new AdminCommand.Reconfigure(builder.buildChange(), 1_000_000));
    }
  }
}
