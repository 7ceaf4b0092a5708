package dev.tagma.internal.blocks.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.PrepareAck;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.Writes;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;

/**
 * Tests that pin the bytes which servers store and send, because existing data and older peers
 * depend on them. If one of these tests has to change, the format needs a new version and a
 * migration.
 */
class BlockFormatTest extends ScriptedStoreFixture {
  @Test
  void storedDataAndRepliesMatchFormatOne() {
    Map<Integer, PrepareAck> acks = prepareAt(BLOCK, 1, a, 0, 1, 3);
    commit(3, BLOCK, timestamp(1, a), acks);
    prepareAt(BLOCK, 2, b, 3);
    SimBlockServer server = sim.server(3);
    Encoder index = new Encoder();
    try (OrderedStore.Pinned pinned = server.store.pin()) {
      pinned.scan(Bytes.EMPTY, 0, (key, value) -> index.bytes(key).value(Digest.of(value)) != null);
    }
    sim.scheduler.runFor(BlockRequest.Rewrite.ABANDONED_AFTER_MILLIS);
    BlockReply found =
        server.call(SimBlockStore.READER, new BlockRequest.Read(BLOCK, true, Optional.empty()));

    assertThat(List.of(
            timestamp(1, a).digest(),
            Digest.of(index),
            Digest.of(server.file.read(8192, 32)),
            Digest.of(found.encode())))
        .map(digest -> digest.toString().substring(0, 16))
        .containsExactly(
            "5831fb196e32de51", "83eddf9230707596", "7920f0540e294424", "0b7b0503450cd8db");
  }

  @Test
  void dataOfALaterFormatIsRefused() {
    SimBlockServer server = sim.server(0);
    server.crash();
    Writes writes = new Writes();
    writes.put(BufferedIndex.KeyPrefix.HEADER.key(), Bytes.of(new byte[] {2}));
    server.store.write(List.of(writes));
    assertThatThrownBy(server::start)
        .hasMessageContaining("its data has format 2, and this release reads 1");
  }
}
