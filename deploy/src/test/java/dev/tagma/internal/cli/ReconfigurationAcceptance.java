package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.util.Folders;
import org.junit.jupiter.api.Test;

/** One cluster changes all that it runs on, under load, and no call fails. */
class ReconfigurationAcceptance extends ShellTestBase {
  @Test
  void theHistoryIsLinearizableFromNonsecureToATpmToZyzzyvaAndPastAWipedReplica() throws Exception {
    shell.requireFor(UsigBackend.TPM2);
    shell.init("c");
    edit("c/client/client.yaml", "# timeout-seconds: 15", "timeout-seconds: 120");
    Folders.copy(folder.resolve("c/client"), folder.resolve("old"));
    shell.tagma("up", "c").ok();

    try (GatewayProcess gateway = GatewayProcess.redis(shell, "c/client");
        CounterLoad load = new CounterLoad(gateway)) {
      load.awaitProgress();

      assertThat(shell.admin("reconfigure", "--usig", "tpm2").ok())
          .contains("Epoch 1 has begun: minbft", "usig tpm2");
      load.awaitProgress();

      assertThat(shell.admin("reconfigure", "--protocol", "zyzzyva").ok())
          .contains("Epoch 2 has begun: zyzzyva", "tagma up c");
      shell.tagma("up", "c").ok();
      load.awaitProgress();

      shell.kill(0);
      Folders.delete(folder.resolve("c/replica-0"));
      load.awaitProgress();
      assertThat(shell.admin("replace-replica", "0").ok()).contains("Epoch 3");
      shell.tagma("up", "c").ok();
      // From here on there is no quorum without the two replicas that came without a state.
      shell.kill(1);
      load.awaitProgress();

      CounterHistory history = load.finish();
      assertThat(history.violation()).isEmpty();
      try (RespClient redis = gateway.connect()) {
        assertThat(increment("old")).isEqualTo(history.increments() + 1);
        assertThat(redis.call("INCR", "n")).isEqualTo(":" + (history.increments() + 2));
      }
    }
  }
}
