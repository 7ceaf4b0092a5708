package dev.tagma.internal.blocks.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.blocks.Grant;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.Writes;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;

/**
 * What stored data and older peers depend on. A change here needs a new format, and a migration.
 */
class BlockFormatTest extends ScriptBase {
  @Test
  void whatServersStoreAndSayIsFormatOne() {
    Map<Integer, Grant> grants = grants(BLOCK, 1, a, 0, 1, 3);
    commit(3, BLOCK, stamp(1, a), grants);
    grants(BLOCK, 2, b, 3);
    SimServer server = world.server(3);
    Encoder index = new Encoder();
    try (Store.Pinned pinned = server.store.pin()) {
      pinned.scan(Bytes.EMPTY, 0, (key, value) -> index.bytes(key).value(Digest.of(value)) != null);
    }
    world.scheduler.runFor(Request.Rewrite.ABANDONED_AFTER_MILLIS);
    Reply found = server.call(World.READER, new Request.Read(BLOCK, true, Optional.empty()));

    assertThat(List.of(
            stamp(1, a).digest(),
            Digest.of(index),
            Digest.of(server.file.read(8192, 32)),
            Digest.of(found.encode())))
        .map(digest -> digest.toString().substring(0, 16))
        .containsExactly(
            "5831fb196e32de51", "83eddf9230707596", "7920f0540e294424", "0b7b0503450cd8db");
  }

  @Test
  void dataOfALaterFormatIsRefused() {
    SimServer server = world.server(0);
    server.crash();
    Writes writes = new Writes();
    writes.put(Index.Section.HEAD.key(), Bytes.of(new byte[] {2}));
    server.store.write(List.of(writes));
    assertThatThrownBy(server::start)
        .hasMessageContaining("its data has format 2, and this release reads 1");
  }
}
