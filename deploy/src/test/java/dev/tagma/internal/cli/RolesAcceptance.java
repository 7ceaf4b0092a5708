package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.client.NotExecutedException;
import dev.tagma.internal.admin.Admin;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.epoch.Decree;
import dev.tagma.internal.epoch.Draft;
import dev.tagma.internal.util.Folders;
import dev.tagma.kv.KvClient;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Clients come and go, each with what its role allows and no more. */
class RolesAcceptance extends ShellTestBase {
  private static final Bytes KEY = Bytes.utf8("n");

  @Test
  void onlyAnAdminReconfiguresAndNeitherAReaderNorARevokedClientWrites() throws Exception {
    shell.init("c");
    shell.tagma("up", "c").ok();
    assertThat(shell.admin("add-client", "Reader", "--role", "read-only").ok())
        .contains("Epoch 1", "c/reader");

    try (KvClient writer = patient("c/client");
        KvClient reader = patient("c/reader")) {
      assertThat(writer.increment(KEY, 1).join()).isEqualTo(1);
      assertThatThrownBy(reader.increment(KEY, 1)::join)
          .hasCauseInstanceOf(NotExecutedException.class);
      shell
          .tagma("admin", "-c", "c/client", "revoke-client", "reader")
          .failed(2, "is not an admin");
      assertThat(decreeAs("c/client"))
          .isEqualTo(new Outcome.NotExecuted("only an admin may do this", List.of(), true));
      assertThat(decreeAs("c/reader")).isInstanceOf(Outcome.NotExecuted.class);
      shell.admin("revoke-client", "admin").failed(2, "no admin would be left");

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

  /** Goes past the command's own check, so that the replicas have to refuse. */
  private Outcome decreeAs(String client) {
    try (Admin admin = new Admin(ClientFolder.read(folder.resolve(client)))) {
      Draft draft = new Draft(ClusterFile.read(folder.resolve("c")));
      draft.revoke(new ClientId("reader"));
      return admin.order(new Decree.Reconfigure(draft.change(), 1_000_000));
    }
  }
}
