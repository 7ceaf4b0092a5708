package dev.tagma.internal.epoch;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.Retired;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.Signatures;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A cluster's configurations: a first one that is taken on trust, and the proven steps from there.
 * Immutable.
 */
public final class Epochs {
  private final Cluster first;

  /** Null in the first epoch. */
  private final @Nullable Step last;

  private final Optional<Cluster> previous;
  private final Cluster current;

  /** A list that grows without being copied. */
  private static final class Step {
    final @Nullable Step before;
    final Handover handover;

    Step(@Nullable Step before, Handover handover) {
      this.before = before;
      this.handover = handover;
    }
  }

  private Epochs(Cluster first, @Nullable Step last, Optional<Cluster> previous, Cluster current) {
    this.first = first;
    this.last = last;
    this.previous = previous;
    this.current = current;
  }

  public static Epochs of(Cluster first) {
    return new Epochs(first, null, Optional.empty(), first);
  }

  /** Returns the encoding of a whole configuration, with its addresses and its origin. */
  public static Encodable whole(Cluster cluster) {
    return out -> out.raw(cluster.id()).value(Change.making(cluster)).optional(cluster.origin());
  }

  /** Reads what {@link #whole} wrote. */
  public static Cluster readWhole(Decoder in) {
    Bytes id = in.raw(Cluster.ID_BYTES);
    Cluster cluster = Change.read(in).build(id, List.of(), Map.of());
    return in.optional(Snapshot::read).map(cluster::startingFrom).orElse(cluster);
  }

  public Cluster first() {
    return first;
  }

  public Cluster current() {
    return current;
  }

  public Optional<Cluster> previous() {
    return previous;
  }

  public long number() {
    return current.epoch();
  }

  /**
   * Returns the epochs with one more.
   *
   * @throws MalformedException if this is no proof of the current one's end
   */
  public Epochs then(Handover handover, Signatures scheme) {
    MalformedException.require(
        Signature.vouch(
            handover.signatures(), scheme, current, Purpose.HANDOVER, handover.closing()),
        "f+1 replicas of epoch " + number() + " have not signed its end");
    return new Epochs(
        first, new Step(last, handover), Optional.of(current), handover.applyTo(current));
  }

  /** Returns the same epochs, with the addresses that this host knows for the current members. */
  Epochs seenAs(Cluster local) {
    return new Epochs(first, last, previous, local);
  }

  /** Returns the handovers that lead on from an epoch, or none if that is before the first. */
  public List<Handover> since(long epoch) {
    Deque<Handover> handovers = new ArrayDeque<>();
    for (Step step = epoch < first.epoch() ? null : last;
        step != null && step.handover.closing().change().epoch() > epoch;
        step = step.before) {
      handovers.push(step.handover);
    }
    return List.copyOf(handovers);
  }

  /** Returns the configuration of an epoch from the first to the current one. */
  public Cluster at(long epoch) {
    Cluster cluster = first;
    for (Handover handover : since(first.epoch()).subList(0, (int) (epoch - first.epoch()))) {
      cluster = handover.applyTo(cluster);
    }
    return cluster;
  }

  /** Returns the last epoch's replicas whose keys are no longer a member's. */
  public Map<Retired, PublicKeys> retired() {
    Map<Retired, PublicKeys> retired = new LinkedHashMap<>();
    previous.stream()
        .flatMap(cluster -> cluster.members().stream())
        .filter(member -> !member.keys().equals(current.keysOf(member.id())))
        .forEach(member -> retired.put(new Retired(member.id()), member.keys()));
    return retired;
  }

  /** Returns whether any of the epochs has pinned a counter. */
  public boolean hasPinned(UsigPin pin) {
    return Stream.concat(
            first.members().stream().map(Cluster.Member::usig),
            since(first.epoch()).stream()
                .flatMap(handover -> handover.closing().change().seats().stream())
                .map(Change.Seat::usig))
        .anyMatch(known -> known.key().equals(pin.key()));
  }

  /** Returns the keys of all who have been members in any of the epochs. */
  public Set<PublicKeys> allKeys() {
    Set<PublicKeys> keys = new HashSet<>(first.keys().values());
    for (Handover handover : since(first.epoch())) {
      handover.closing().change().seats().forEach(seat -> keys.add(seat.keys()));
      handover.closing().change().added().forEach(client -> keys.add(client.keys()));
    }
    return keys;
  }
}
