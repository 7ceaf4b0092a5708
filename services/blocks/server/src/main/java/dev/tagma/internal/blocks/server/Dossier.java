package dev.tagma.internal.blocks.server;

import dev.tagma.internal.blocks.Commitment;
import dev.tagma.internal.blocks.Shape;
import dev.tagma.internal.blocks.Stamp;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * What a server knows of one block.
 *
 * @param highest the highest number that it has granted or committed
 * @param staged the later writes whose pieces it keeps, one for each digest. A grant promises that
 *     its piece stays until a later commit, so nothing else removes one
 * @param fence the highest stamp that it has granted to a rewrite. It takes no new commit below
 *     that
 * @param reserved the highest number that it has granted to a rewrite or to its probe
 */
record Dossier(Commitment latest, long highest, List<Staged> staged, Stamp fence, long reserved)
    implements Encodable {
  static final Dossier BLANK = new Dossier(Commitment.INITIAL, 0, List.of(), Stamp.INITIAL, 0);

  /** A write that was prepared, and the client that it counts against. */
  record Staged(Stamp stamp, ClientId client) implements Encodable {
    @Override
    public void writeTo(Encoder out) {
      out.value(stamp).value(client);
    }
  }

  static Dossier read(Decoder in, Shape shape) {
    Commitment latest = Commitment.read(in, shape);
    long highest = in.number();
    List<Staged> staged =
        in.list(Integer.MAX_VALUE, each -> new Staged(Stamp.read(each), ClientId.read(each)));
    if (in.remaining() == 0) {
      return new Dossier(latest, highest, staged, Stamp.INITIAL, 0);
    }
    Dossier probed = new Dossier(latest, highest, staged, Stamp.read(in), in.number());
    MalformedException.require(probed.reserved > 0, "a block has a fence and no reserved number");
    return probed;
  }

  /** Returns whether to grant a stamp would add to what is staged. */
  boolean wouldStage(Stamp stamp) {
    return isStageable(stamp) && find(stamp.digest()).isEmpty();
  }

  long stagedBy(ClientId client) {
    return staged.stream().filter(write -> write.client().equals(client)).count();
  }

  Dossier granting(Stamp stamp, ClientId client) {
    List<Staged> next = new ArrayList<>(staged);
    Optional<Staged> old = find(stamp.digest());
    if (isStageable(stamp) && old.filter(write -> !stamp.isAfter(write.stamp())).isEmpty()) {
      old.ifPresent(next::remove);
      next.add(new Staged(stamp, old.map(Staged::client).orElse(client)));
    }
    return new Dossier(latest, Math.max(highest, stamp.number()), next, fence, reserved);
  }

  Dossier reserving(long number) {
    return new Dossier(latest, highest, staged, fence, Math.max(reserved, number));
  }

  Dossier fencing(Stamp stamp) {
    return stamp.isAfter(fence) ? new Dossier(latest, highest, staged, stamp, reserved) : this;
  }

  /** Returns whether a write is staged, or a rewrite has been granted and not committed. */
  boolean hasUnfinished() {
    return !staged.isEmpty() || fence.isAfter(latest.stamp());
  }

  /** Returns the number that a new write must exceed. */
  long floor() {
    return Math.max(latest.stamp().number(), reserved);
  }

  Dossier committing(Commitment later) {
    return new Dossier(
        later,
        Math.max(highest, later.stamp().number()),
        staged.stream().filter(write -> write.stamp().isAfter(later.stamp())).toList(),
        fence,
        reserved);
  }

  /** Returns the digests of the pieces that are worth keeping. */
  Set<Digest> versions() {
    return Stream.concat(Stream.of(latest.stamp()), staged.stream().map(Staged::stamp))
        .filter(stamp -> !stamp.isZeros())
        .map(Stamp::digest)
        .collect(Collectors.toCollection(LinkedHashSet::new));
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(latest).number(highest).list(staged);
    if (reserved > 0) {
      out.value(fence).number(reserved);
    }
  }

  private boolean isStageable(Stamp stamp) {
    return !stamp.isZeros() && stamp.isAfter(latest.stamp());
  }

  private Optional<Staged> find(Digest digest) {
    return staged.stream()
        .filter(write -> write.stamp().digest().equals(digest))
        .findFirst();
  }
}
