package dev.tagma.internal.blocks.server;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import java.util.NavigableMap;
import java.util.TreeMap;

/**
 * The totals that a server stores in its index: its loss id, its number of block records, and each
 * client's number of staged writes.
 */
final class StorageCounters implements Encodable {
  /**
   * The id of the loss of data that the server waits to be rebuilt from, or 0 if it is not
   * rebuilding. The server reports it in {@code BlockReply.ServerStatus}.
   */
  long lossId;

  long blocks;

  private final NavigableMap<String, Long> staged = new TreeMap<>();

  static StorageCounters read(Decoder in) {
    StorageCounters counters = new StorageCounters();
    counters.lossId = in.fixed64();
    counters.blocks = in.number();
    for (long clients = in.number(); clients > 0; clients--) {
      String name = ClientId.read(in).name();
      MalformedException.require(
          counters.staged.ceilingKey(name) == null, "its clients are out of order");
      counters.staged.put(name, in.number());
    }
    return counters;
  }

  long staged() {
    return staged.values().stream().mapToLong(Long::longValue).sum();
  }

  long stagedBy(ClientId client) {
    return staged.getOrDefault(client.name(), 0L);
  }

  /** Updates the totals when a block's record is replaced. */
  void replace(BlockRecord old, BlockRecord next) {
    blocks += old.equals(BlockRecord.EMPTY) ? 1 : 0;
    old.staged().forEach(write -> staged.merge(write.client().name(), -1L, Long::sum));
    next.staged().forEach(write -> staged.merge(write.client().name(), 1L, Long::sum));
    staged.values().removeIf(count -> count == 0);
  }

  @Override
  public void writeTo(Encoder out) {
    out.fixed64(lossId).number(blocks).number(staged.size());
    staged.forEach((client, count) -> out.text(client).number(count));
  }
}
