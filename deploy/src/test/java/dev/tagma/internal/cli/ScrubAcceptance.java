package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.state.Keyspace;
import dev.tagma.internal.state.RocksStore;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.Writes;
import java.nio.file.Files;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

/** Real stores are forged and garbled, under replicas that have nothing to do. */
class ScrubAcceptance extends DamageTestBase {
  @Test
  void aScrubFindsWhatNobodyReadsAndOnlyThatIsFetched() throws Exception {
    shell.init("c");
    shell.tagma("up", "c").ok();
    write(150);
    // No log of the new epoch leads to these values, so they cannot be made by a replay.
    shell.admin("reconfigure", "--protocol", "minzyzzyva").ok();
    awaitAgreement();
    shell.tagma("down", "c").ok();
    try (RocksStore store = new RocksStore(folder.resolve("c/replica-1/data/state"));
        Store.Reader reader = store.reader()) {
      Bytes service = Keyspace.SERVICE.key("");
      Writes forged = new Writes();
      forged.put(reader.scan(service, service).next().getKey(), VALUE);
      forged.put(Bytes.utf8("junk"), VALUE);
      store.write(List.of(forged));
    }
    new RocksStore(folder.resolve("c/replica-2/data/state")).close();
    garble(largest("c/replica-2/data/state", ".sst"));
    for (int replica : List.of(1, 2)) {
      Files.delete(folder.resolve("c/replica-" + replica + "/data/scrubbed"));
    }

    shell.tagma("up", "c").ok();

    for (int replica : List.of(1, 2)) {
      Shell.await(() -> Files.exists(folder.resolve("c/replica-" + replica + "/data/scrubbed")));
      Matcher fetched = Pattern.compile(
              "(?s)is damaged.*fetched the state of slot \\d+, in (\\d+) bytes")
          .matcher(log(replica));
      assertThat(fetched.find()).as(log(replica)).isTrue();
      assertThat(Long.parseLong(fetched.group(1))).isBetween(10_000L, 150_000L);
    }
    assertThat(log(1)).contains("disagrees with 2 of its entries").doesNotContain("state.damaged");
    assertThat(log(2)).contains("state.damaged");
  }
}
