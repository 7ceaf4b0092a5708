package dev.tagma.internal.blocks.server;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import java.util.NavigableMap;
import java.util.TreeMap;

/** A server's counts. */
final class Tally implements Encodable {
  /** See {@link Reply.Condition}. */
  long loss;

  long blocks;

  private final NavigableMap<String, Long> staged = new TreeMap<>();

  static Tally read(Decoder in) {
    Tally tally = new Tally();
    tally.loss = in.fixed64();
    tally.blocks = in.number();
    for (long clients = in.number(); clients > 0; clients--) {
      String name = ClientId.read(in).name();
      MalformedException.require(
          tally.staged.ceilingKey(name) == null, "its clients are out of order");
      tally.staged.put(name, in.number());
    }
    return tally;
  }

  long staged() {
    return staged.values().stream().mapToLong(Long::longValue).sum();
  }

  long stagedBy(ClientId client) {
    return staged.getOrDefault(client.name(), 0L);
  }

  void replace(Dossier old, Dossier next) {
    blocks += old.equals(Dossier.BLANK) ? 1 : 0;
    old.staged().forEach(write -> staged.merge(write.client().name(), -1L, Long::sum));
    next.staged().forEach(write -> staged.merge(write.client().name(), 1L, Long::sum));
    staged.values().removeIf(count -> count == 0);
  }

  @Override
  public void writeTo(Encoder out) {
    out.fixed64(loss).number(blocks).number(staged.size());
    staged.forEach((client, count) -> out.text(client).number(count));
  }
}
