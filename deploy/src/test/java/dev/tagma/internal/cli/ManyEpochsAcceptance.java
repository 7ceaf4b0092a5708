package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.epoch.Epochs;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Those who have missed more epochs than one connection brings. */
class ManyEpochsAcceptance {
  @Test
  void clientsAndReplicasCatchUpAndOnlyThoseWhoPassHandoversOnKeepThem(@TempDir Path folder)
      throws Exception {
    try (LongChain chain = new LongChain(folder)) {
      Epochs last = chain.grow(600);
      chain.serve();

      chain.catchUpClient("client");
      chain.catchUpClient("admin");
      chain.catchUpReplica();

      assertThat(ClientFolder.read(folder.resolve("client")).cluster()).isEqualTo(last.current());
      assertThat(folder.resolve("client").resolve(EpochFolder.NAME)).doesNotExist();
      for (String keeper : List.of("admin", "replica-3")) {
        assertThat(EpochFolder.readAll(folder.resolve(keeper)).since(0)).isEqualTo(last.since(0));
      }
    }
  }
}
