package dev.tagma.internal.epoch;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Retired;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.util.GrowingSet;
import java.util.AbstractList;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.LongFunction;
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
  private final GrowingSet<Digest> tlsKeys;

  /** A list that grows without being copied. It is kept encoded, which takes less of the heap. */
  private static final class Step {
    final @Nullable Step before;
    final long epoch;
    final byte[] encoded;

    Step(@Nullable Step before, Handover handover) {
      this.before = before;
      epoch = handover.closing().change().epoch();
      encoded = handover.encode();
    }

    Handover handover() {
      return Decoder.decode(encoded, Handover::read);
    }
  }

  private Epochs(
      Cluster first,
      @Nullable Step last,
      Optional<Cluster> previous,
      Cluster current,
      GrowingSet<Digest> tlsKeys) {
    this.first = first;
    this.last = last;
    this.previous = previous;
    this.current = current;
    this.tlsKeys = tlsKeys;
  }

  public static Epochs of(Cluster first) {
    return new Epochs(
        first,
        null,
        Optional.empty(),
        first,
        new GrowingSet<Digest>()
            .with(first.keys().values().stream().map(PublicKeys::tls).toList()));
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
        first,
        new Step(last, handover),
        Optional.of(current),
        handover.applyTo(current),
        tlsKeys.with(tlsKeysIn(handover)));
  }

  /** Returns the epochs up to a later one, by handovers that have passed {@link #then} before. */
  Epochs trusting(long epoch, LongFunction<Handover> handoverTo) {
    if (epoch == number()) {
      return this;
    }
    Step step = last;
    Set<Digest> keys = new HashSet<>();
    for (long next = number() + 1; next <= epoch; next++) {
      Handover handover = handoverTo.apply(next);
      step = new Step(step, handover);
      keys.addAll(tlsKeysIn(handover));
    }
    Cluster before = replay(current, handovers(requireNonNull(step).before, number()));
    return new Epochs(
        first, step, Optional.of(before), step.handover().applyTo(before), tlsKeys.with(keys));
  }

  /** Returns the same epochs, with the addresses that this host knows for the current members. */
  Epochs seenAs(Cluster local) {
    return new Epochs(first, last, previous, local, tlsKeys);
  }

  /** Returns the handovers that lead on from an epoch, or none if that is before the first. */
  public List<Handover> since(long epoch) {
    return epoch < first.epoch() ? List.of() : handovers(last, epoch);
  }

  /** Returns the configuration of an epoch from the first to the current one. */
  public Cluster at(long epoch) {
    if (epoch == number()) {
      return current;
    }
    return epoch == number() - 1
        ? previous.orElseThrow()
        : replay(first, since(first.epoch()).subList(0, (int) (epoch - first.epoch())));
  }

  /** Returns the last of the epochs in which a replica had a signing key. */
  public Optional<Cluster> lastWith(ReplicaId replica, Bytes signingKey) {
    for (Step step = last; step != null; step = step.before) {
      List<Change.Seat> seats = step.handover().closing().change().seats();
      if (replica.index() < seats.size()
          && seats.get(replica.index()).keys().signing().equals(signingKey)) {
        return Optional.of(at(step.epoch));
      }
    }
    return Optional.of(first)
        .filter(cluster -> replica.index() < cluster.size()
            && cluster.member(replica).keys().signing().equals(signingKey));
  }

  /** Returns whether a change after an epoch has given a replica a new address. */
  public boolean hasMoved(ReplicaId replica, long epoch) {
    return since(epoch).stream()
        .flatMap(handover ->
            handover.closing().change().seats().stream().skip(replica.index()).limit(1))
        .anyMatch(seat -> seat.address().isPresent());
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

  /** Returns whether a TLS key has been a replica's or a client's in any of the epochs. */
  public boolean hasKnown(Digest tlsKey) {
    return tlsKeys.contains(tlsKey);
  }

  private static List<Digest> tlsKeysIn(Handover handover) {
    Change change = handover.closing().change();
    return Stream.concat(
            change.seats().stream().map(Change.Seat::keys),
            change.added().stream().map(Cluster.Client::keys))
        .map(PublicKeys::tls)
        .toList();
  }

  /** Returns those from an epoch up to a step. Each is decoded when it is asked for. */
  private static List<Handover> handovers(@Nullable Step upTo, long epoch) {
    List<Step> steps = new ArrayList<>();
    for (Step step = upTo; step != null && step.epoch > epoch; step = step.before) {
      steps.add(step);
    }
    return new AbstractList<>() {
      @Override
      public Handover get(int index) {
        return steps.get(steps.size() - 1 - index).handover();
      }

      @Override
      public int size() {
        return steps.size();
      }
    };
  }

  /** Applies handovers that are known to be valid, and copies the clients only once. */
  private static Cluster replay(Cluster from, List<Handover> handovers) {
    if (handovers.isEmpty()) {
      return from;
    }
    List<Cluster.Member> members = from.members();
    Map<ClientId, Cluster.Client> clients = new HashMap<>(from.clients());
    for (Handover handover : handovers.subList(0, handovers.size() - 1)) {
      members = handover.closing().change().members(members);
      handover.closing().change().update(clients);
    }
    Handover.Closing closing = handovers.get(handovers.size() - 1).closing();
    return closing.change().build(from.id(), members, clients).startingFrom(closing.checkpoint());
  }
}
