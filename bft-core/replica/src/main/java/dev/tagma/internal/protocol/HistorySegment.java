package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Position;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A run of consecutive slots of some history, given as the history hash before the run and the
 * digests of its batches. Each history hash covers all earlier slots, so whoever trusts the hash at
 * the end can trust the whole segment.
 */
public final class HistorySegment implements Encodable {
  private final long start;
  private final List<Digest> batches;
  /**
   * The history hash at each slot from {@link #start} to the end, so there is one more hash than
   * there are batches.
   */
  private final List<Digest> hashes = new ArrayList<>();

  /**
   * Creates the segment whose batches fill the slots after {@code start}.
   *
   * @param history the history hash at {@code start}
   */
  public HistorySegment(long start, Digest history, List<Digest> batches) {
    this.start = start;
    this.batches = List.copyOf(batches);
    hashes.add(history);
    batches.forEach(batch -> hashes.add(Position.extend(hashes.get(hashes.size() - 1), batch)));
  }

  /** Returns the empty segment at the slot and history hash from which an epoch starts. */
  public static HistorySegment startOf(ClusterConfig cluster) {
    return new HistorySegment(cluster.startSlot(), cluster.startHistory(), List.of());
  }

  public static HistorySegment read(Decoder in) {
    return new HistorySegment(
        in.number(), Digest.read(in), in.list(CheckpointInterval.MAX_WINDOW, Digest::read));
  }

  /** Returns the slot just before the segment's first batch. */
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

  /** Returns the position of the segment's last slot in the given view. */
  public Position tip(long view) {
    return new Position(view, end(), hashAt(end()));
  }

  /**
   * Returns whether the segment has the given history hash at the given slot, which may also be its
   * {@link #start}.
   */
  public boolean passesThrough(long slot, Digest history) {
    return start <= slot && slot <= end() && hashAt(slot).equals(history);
  }

  /**
   * Returns the part of the segment after a slot. The result always ends where this segment ends,
   * even if it is empty.
   */
  public HistorySegment above(long slot) {
    long from = Math.min(slot, end());
    return from <= start
        ? this
        : new HistorySegment(
            from, hashAt(from), batches.subList((int) (from - start), batches.size()));
  }

  /**
   * Returns the part of the segment up to and including a slot. The result always starts where this
   * segment starts, even if it is empty.
   */
  public HistorySegment upTo(long slot) {
    return slot >= end()
        ? this
        : new HistorySegment(
            start, hashes.get(0), batches.subList(0, (int) Math.max(0, slot - start)));
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(start).value(hashes.get(0)).list(batches);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof HistorySegment that
        && start == that.start
        && hashes.equals(that.hashes);
  }

  @Override
  public int hashCode() {
    return hashAt(end()).hashCode();
  }
}
