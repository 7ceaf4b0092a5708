package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Position;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A stretch of some history: the batches that follow a slot with a known hash. Whoever trusts the
 * hash at its end can trust all of it.
 */
public final class Trail implements Encodable {
  private final long start;
  private final List<Digest> batches;
  private final List<Digest> hashes = new ArrayList<>();

  public Trail(long start, Digest history, List<Digest> batches) {
    this.start = start;
    this.batches = List.copyOf(batches);
    hashes.add(history);
    batches.forEach(batch -> hashes.add(Position.extend(hashes.get(hashes.size() - 1), batch)));
  }

  /** Returns the history that an epoch starts with. */
  public static Trail startOf(Cluster cluster) {
    return new Trail(cluster.startSlot(), cluster.startHistory(), List.of());
  }

  public static Trail read(Decoder in) {
    return new Trail(in.number(), Digest.read(in), in.list(Cadence.MAX_WINDOW, Digest::read));
  }

  /** Returns the slot before its first batch. */
  public long start() {
    return start;
  }

  public long end() {
    return start + batches.size();
  }

  public List<Digest> batches() {
    return batches;
  }

  public Digest batchAt(long slot) {
    return batches.get(Math.toIntExact(slot - start - 1));
  }

  public Digest hashAt(long slot) {
    return hashes.get(Math.toIntExact(slot - start));
  }

  /** Returns where it ends, as a position of a view. */
  public Position tip(long view) {
    return new Position(view, end(), hashAt(end()));
  }

  public boolean passesThrough(long slot, Digest history) {
    return start <= slot && slot <= end() && hashAt(slot).equals(history);
  }

  /** Returns its part above a slot. The end stays the same, also if that part is empty. */
  public Trail above(long slot) {
    long from = Math.min(slot, end());
    return from <= start
        ? this
        : new Trail(from, hashAt(from), batches.subList((int) (from - start), batches.size()));
  }

  /** Returns its part up to a slot. The start stays the same, also if that part is empty. */
  public Trail upTo(long slot) {
    return slot >= end()
        ? this
        : new Trail(start, hashes.get(0), batches.subList(0, (int) Math.max(0, slot - start)));
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(start).value(hashes.get(0)).list(batches);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Trail that && start == that.start && hashes.equals(that.hashes);
  }

  @Override
  public int hashCode() {
    return hashAt(end()).hashCode();
  }
}
