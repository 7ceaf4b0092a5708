package dev.tagma.internal.system.fault;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.system.fixture.MetricsClient;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.kv.KvBatch;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Tests the agreed time of real replicas whose clocks libfaketime sets a day ahead for a while. */
@Tag("long")
class AgreedTimeIT extends ShellTestBase {
  private static final Bytes LEASE = Bytes.utf8("lease");

  @Test
  void aClockJumpIsIgnoredAndAnAgreedTimeThatIsAheadKeepsRunningUntilAnAdminResetsIt()
      throws Exception {
    shell.requireTool("faketime", "faketime");
    int port = shell.init("c");
    setClockOffset("+0");
    upWithFakeClocks();
    increment("c/client");

    setClockOffset("+1d");
    Shell.await(
        () -> status().stream().allMatch(each -> each.get("clockJumpMillis").asLong() > 0));
    increment("c/client");
    new MetricsClient(port, 0).awaitHealth(503, "clock jump ahead by 2");
    shell.tagma("down", "c").ok();
    shell.tagma("up", "c").ok();
    assertThat(shell.admin("set-time").ok()).contains("Nothing is to change");
    shell.tagma("down", "c").ok();

    // A replica that starts with a wrong clock sees no jump, so now the agreed time moves a day
    // ahead.
    upWithFakeClocks();
    increment("c/client");
    shell.admin("set-time").assertFailed(2, "only 0 of the replicas' clocks");
    shell.tagma("down", "c").ok();
    shell.tagma("up", "c").ok();

    awaitLeaseExpiry();
    assertThat(shell.tagma("status", "-c", "c/client").ok())
        .contains("replica 0 finds the agreed time 23h5", "tagma admin set-time");
    new MetricsClient(port, 0).awaitHealth(503, "the agreed time 23h5");

    assertThat(shell.admin("set-time").ok()).contains("follows the clocks again");

    awaitLeaseExpiry();
    assertThat(status()).allMatch(each -> each.get("timeAheadMillis").asLong() < 10_000);
    new MetricsClient(port, 0).awaitHealth(200, "ok");
  }

  /**
   * Writes a key with a lifetime of one second and waits until it expires, which shows that the
   * agreed time still advances.
   */
  private void awaitLeaseExpiry() throws InterruptedException {
    try (KvClient kv = connectKv("c/client")) {
      kv.apply(new KvBatch().put(LEASE, Bytes.EMPTY, Duration.ofSeconds(1))).join();
      Shell.await(() -> kv.get(LEASE).join().isEmpty());
    }
  }

  /**
   * Sets the offset, such as {@code +1d}, that libfaketime adds to the replicas' clocks. Running
   * replicas see it within a second.
   */
  private void setClockOffset(String offset) throws IOException {
    Files.writeString(folder.resolve("offset"), offset);
  }

  private void upWithFakeClocks() {
    shell
        .run(
            "sh",
            "-c",
            "LD_PRELOAD=$(ls /usr/lib/*/faketime/libfaketimeMT.so.1) FAKETIME_TIMESTAMP_FILE=$PWD/offset"
                + " FAKETIME_CACHE_DURATION=1 FAKETIME_DONT_FAKE_MONOTONIC=1 FAKETIME_FORCE_MONOTONIC_FIX=0"
                + " \"$0\" up c",
            Shell.TAGMA.toString())
        .ok();
  }
}
