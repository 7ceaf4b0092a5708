package dev.tagma.internal.benchmark;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.epoch.Anchor;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.net.io.EventLoopLease;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.system.fixture.GeneratedEpochChain;
import dev.tagma.internal.time.Clock;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

/**
 * A benchmark of what a chain of 20,000 epochs costs at a start, at a configuration change and when
 * catching up. {@code mvn verify -Pbenchmark} runs it, and prints the figures.
 */
@Timeout(value = 10, unit = TimeUnit.MINUTES)
class ManyEpochsBenchmark {
  private static final int EPOCHS = 20_000;

  @TempDir
  Path folder;

  @Test
  void measureAStartAndAConfigChange() throws Throwable {
    GeneratedEpochChain chain = new GeneratedEpochChain(folder);
    Path replica = folder.resolve("replica-3");
    EpochChain many = chain.grow(EPOCHS);
    time("writing a new replica's folder", () -> EpochFolder.write(replica, many));
    time("a replica's start", () -> ReplicaFolder.read(replica));
    time("verifying all", () -> Anchor.of(many.first()).check(EpochFolder.readAll(replica)));
    for (int i = 0; i < 3; i++) {
      EpochChain next = chain.grow(1);
      time("a replica's change", () -> {
        EpochFolder.extend(replica, next);
        EpochChain read = ReplicaFolder.read(replica).epochs();
        assertThat(read.configAt(next.number() - 1)).isEqualTo(next.previous().orElseThrow());
        new Transport(
                read,
                new ReplicaId(3),
                new KeyFolder(replica).tls(),
                EventLoopLease.exclusive(1),
                later -> {})
            .close();
      });
    }
  }

  @Test
  void measureCatchingUp() throws Throwable {
    try (GeneratedEpochChain chain = new GeneratedEpochChain(folder)) {
      chain.grow(EPOCHS);
      chain.serveEpochCertificates();
      time("a client's catching up", () -> chain.catchUpClient("client"));
      time("its next start", () -> ClientFolder.read(folder.resolve("client")));
      time("an admin's catching up", () -> chain.catchUpClient("admin"));
      time("a replica's catching up", chain::catchUpReplica);
    }
  }

  private static void time(String what, Executable step) throws Throwable {
    long startMillis = Clock.SYSTEM.elapsedMillis();
    step.execute();
    System.out.printf(
        "%,d epochs, %s: %,d ms%n", EPOCHS, what, Clock.SYSTEM.elapsedMillis() - startMillis);
  }
}
