package dev.tagma.internal.system.admin;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.system.fixture.GatewayProcess;
import dev.tagma.internal.system.fixture.LinearizabilityChecker;
import dev.tagma.internal.system.fixture.RedisIncrementLoad;
import dev.tagma.internal.system.fixture.RespClient;
import dev.tagma.internal.system.fixture.ShellTestBase;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests a series of reconfigurations of one cluster under load: new trusted counters, a new
 * protocol, and the replacement of a wiped replica. No call may fail, and the calls must be
 * linearizable.
 */
@Tag("long")
class ReconfigurationIT extends ShellTestBase {
  @Test
  void callsStayLinearizableThroughChangesToTpmsAndToZyzzyvaAndAReplacedReplica() throws Exception {
    shell.requireToolsFor(UsigBackend.TPM2);
    shell.init("c");
    replaceInFile("c/client/client.yaml", "# timeout-seconds: 15", "timeout-seconds: 120");
    // This copy of the client's folder stays in epoch 0 until the end, and must then catch up.
    Folders.copy(folder.resolve("c/client"), folder.resolve("old"));
    shell.tagma("up", "c").ok();

    try (GatewayProcess gateway = GatewayProcess.redis(shell, "c/client");
        RedisIncrementLoad load = new RedisIncrementLoad(gateway)) {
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
      // From here on, every quorum needs both replicas that joined without a state: the new replica
      // 3, and the replacement of replica 0.
      shell.kill(1);
      load.awaitProgress();

      LinearizabilityChecker checker = load.finish();
      assertThat(checker.violation()).isEmpty();
      try (RespClient redis = gateway.connect()) {
        assertThat(increment("old")).isEqualTo(checker.incrementCount() + 1);
        assertThat(redis.call("INCR", "n")).isEqualTo(":" + (checker.incrementCount() + 2));
      }
    }
  }
}
