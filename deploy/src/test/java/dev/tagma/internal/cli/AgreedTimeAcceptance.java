package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.kv.KvBatch;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import org.junit.jupiter.api.Test;

/** Real replicas whose hosts' clocks are a day ahead for a moment, by libfaketime. */
class AgreedTimeAcceptance extends ShellTestBase {
  private static final Bytes LEASE = Bytes.utf8("lease");

  @Test
  void aJumpIsNotFollowedAndAGapStopsNoDurationAndIsClosedByAnAdmin() throws Exception {
    shell.require("faketime", "faketime");
    int port = shell.init("c");
    setClocks("+0");
    upWithFakeClocks();
    increment("c/client");

    setClocks("+1d");
    Shell.await(
        () -> status().stream().allMatch(each -> each.get("clockJumpMillis").asLong() > 0));
    increment("c/client");
    new MetricsPort(port, 0).awaitHealth(503, "clock jump ahead by 2");
    shell.tagma("down", "c").ok();
    shell.tagma("up", "c").ok();
    assertThat(shell.admin("set-time").ok()).contains("Nothing is to change");
    shell.tagma("down", "c").ok();

    // A replica that starts with a wrong clock cannot know better.
    upWithFakeClocks();
    increment("c/client");
    shell.admin("set-time").failed(2, "only 0 of the replicas' clocks");
    shell.tagma("down", "c").ok();
    shell.tagma("up", "c").ok();

    awaitTheEndOfALease();
    assertThat(shell.tagma("status", "-c", "c/client").ok())
        .contains("replica 0 finds the agreed time 23h5", "tagma admin set-time");
    new MetricsPort(port, 0).awaitHealth(503, "the agreed time 23h5");

    assertThat(shell.admin("set-time").ok()).contains("follows the clocks again");

    awaitTheEndOfALease();
    assertThat(status()).allMatch(each -> each.get("timeAheadMillis").asLong() < 10_000);
    new MetricsPort(port, 0).awaitHealth(200, "ok");
  }

  private void awaitTheEndOfALease() throws InterruptedException {
    try (KvClient kv = patient("c/client")) {
      kv.apply(new KvBatch().put(LEASE, Bytes.EMPTY, Duration.ofSeconds(1))).join();
      Shell.await(() -> kv.get(LEASE).join().isEmpty());
    }
  }

  private void setClocks(String offset) throws IOException {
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
