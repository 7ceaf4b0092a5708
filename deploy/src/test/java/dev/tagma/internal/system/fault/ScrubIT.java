package dev.tagma.internal.system.fault;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.Writes;
import dev.tagma.internal.store.rocks.RocksStore;
import dev.tagma.internal.system.fixture.Shell;
import java.nio.file.Files;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests that the background scrub of an idle replica finds damage in its stored state, and that the
 * replica repairs it. One replica has forged entries, and another has a garbled RocksDB table file.
 */
@Tag("long")
class ScrubIT extends DamageTestBase {
  @Test
  void aScrubFindsDamageThatNoCallReadsAndOnlyTheDamagedPartIsFetched() throws Exception {
    shell.init("c");
    shell.tagma("up", "c").ok();
    writeKeys(150);
    // Starts a new epoch, whose log does not hold the writes above. So a replay cannot restore the
    // damaged values, and they must be fetched.
    shell.admin("reconfigure", "--protocol", "minzyzzyva").ok();
    awaitAgreement();
    shell.tagma("down", "c").ok();
    try (RocksStore store = new RocksStore(folder.resolve("c/replica-1/data/state"));
        OrderedStore.Reader reader = store.reader()) {
      Bytes service = Keyspace.SERVICE.key("");
      Writes forged = new Writes();
      forged.put(reader.scan(service, service).next().getKey(), VALUE);
      forged.put(Bytes.utf8("junk"), VALUE);
      store.write(List.of(forged));
    }
    new RocksStore(folder.resolve("c/replica-2/data/state")).close();
    garble(largestFile("c/replica-2/data/state", ".sst"));
    // Deletes the record of the last scrub. The file reappears when the next scrub has ended.
    for (int replica : List.of(1, 2)) {
      Files.delete(folder.resolve("c/replica-" + replica + "/data/scrubbed"));
    }

    shell.tagma("up", "c").ok();

    for (int replica : List.of(1, 2)) {
      Shell.await(() -> Files.exists(folder.resolve("c/replica-" + replica + "/data/scrubbed")));
      Matcher fetched = Pattern.compile(
              "(?s)is damaged.*fetched the state of slot \\d+, in (\\d+) bytes")
          .matcher(replicaOutput(replica));
      assertThat(fetched.find()).as(replicaOutput(replica)).isTrue();
      assertThat(Long.parseLong(fetched.group(1))).isBetween(10_000L, 150_000L);
    }
    assertThat(replicaOutput(1))
        .contains("disagrees with 2 of its entries")
        .doesNotContain("state.damaged");
    assertThat(replicaOutput(2)).contains("state.damaged");
  }
}
