package dev.tagma.internal.blocks.server;

import dev.tagma.internal.blocks.CommittedWrite;
import dev.tagma.internal.blocks.WriteTimestamp;
import dev.tagma.internal.blocks.coding.CodeParameters;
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
 * A server's protocol state for one block, without the fragments themselves. It corresponds to
 * {@code latest_commit} and the keys of {@code store} in the Loft paper, section 3.3.1.
 *
 * @param latest the latest write that the server has committed
 * @param highest the highest timestamp number that the server has prepared or committed
 * @param staged the prepared writes that are later than {@code latest}, one for each digest. A
 *     prepare ack guarantees that the fragment is kept until a later commit, so nothing else
 *     removes a staged write
 * @param fence the highest timestamp that the server has prepared for a rewrite. The server accepts
 *     no new commit below it
 * @param reserved the highest number that the server has prepared for a rewrite or for its probe
 */
record BlockRecord(
    CommittedWrite latest,
    long highest,
    List<StagedWrite> staged,
    WriteTimestamp fence,
    long reserved)
    implements Encodable {
  static final BlockRecord EMPTY =
      new BlockRecord(CommittedWrite.INITIAL, 0, List.of(), WriteTimestamp.INITIAL, 0);

  /**
   * A write that is prepared and not yet committed, and the client whose limit it counts against.
   */
  record StagedWrite(WriteTimestamp timestamp, ClientId client) implements Encodable {
    @Override
    public void writeTo(Encoder out) {
      out.value(timestamp).value(client);
    }
  }

  static BlockRecord read(Decoder in, CodeParameters codeParams) {
    CommittedWrite latest = CommittedWrite.read(in, codeParams);
    long highest = in.number();
    List<StagedWrite> staged = in.list(
        Integer.MAX_VALUE, each -> new StagedWrite(WriteTimestamp.read(each), ClientId.read(each)));
    if (in.remaining() == 0) {
      return new BlockRecord(latest, highest, staged, WriteTimestamp.INITIAL, 0);
    }
    BlockRecord probed =
        new BlockRecord(latest, highest, staged, WriteTimestamp.read(in), in.number());
    MalformedException.require(probed.reserved > 0, "a block has a fence and no reserved number");
    return probed;
  }

  /**
   * Returns whether preparing a timestamp would add a staged write, and so count against a client's
   * limits.
   */
  boolean wouldStage(WriteTimestamp timestamp) {
    return isStageable(timestamp) && find(timestamp.digest()).isEmpty();
  }

  long stagedBy(ClientId client) {
    return staged.stream().filter(write -> write.client().equals(client)).count();
  }

  /**
   * Returns this record after a timestamp has been prepared. If the same bytes are already staged,
   * their entry keeps the higher timestamp and its original client.
   */
  BlockRecord withPrepare(WriteTimestamp timestamp, ClientId client) {
    List<StagedWrite> next = new ArrayList<>(staged);
    Optional<StagedWrite> old = find(timestamp.digest());
    if (isStageable(timestamp)
        && old.filter(write -> !timestamp.isAfter(write.timestamp())).isEmpty()) {
      old.ifPresent(next::remove);
      next.add(new StagedWrite(timestamp, old.map(StagedWrite::client).orElse(client)));
    }
    return new BlockRecord(latest, Math.max(highest, timestamp.number()), next, fence, reserved);
  }

  BlockRecord withReserved(long number) {
    return new BlockRecord(latest, highest, staged, fence, Math.max(reserved, number));
  }

  BlockRecord withFence(WriteTimestamp timestamp) {
    return timestamp.isAfter(fence)
        ? new BlockRecord(latest, highest, staged, timestamp, reserved)
        : this;
  }

  /** Returns whether a write is staged, or a rewrite has set a fence and has not been committed. */
  boolean hasUnfinished() {
    return !staged.isEmpty() || fence.isAfter(latest.timestamp());
  }

  /**
   * Returns the timestamp number that a new write must exceed: the latest commit's number, or the
   * reserved number if that is higher.
   */
  long floor() {
    return Math.max(latest.timestamp().number(), reserved);
  }

  /**
   * Returns this record after a later write has been committed, which drops every staged write that
   * is not later still.
   */
  BlockRecord withCommit(CommittedWrite later) {
    return new BlockRecord(
        later,
        Math.max(highest, later.timestamp().number()),
        staged.stream()
            .filter(write -> write.timestamp().isAfter(later.timestamp()))
            .toList(),
        fence,
        reserved);
  }

  /**
   * Returns the digests of the versions whose fragments must be kept: the latest commit, and the
   * staged writes.
   */
  Set<Digest> versions() {
    return Stream.concat(Stream.of(latest.timestamp()), staged.stream().map(StagedWrite::timestamp))
        .filter(timestamp -> !timestamp.isZeros())
        .map(WriteTimestamp::digest)
        .collect(Collectors.toCollection(LinkedHashSet::new));
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(latest).number(highest).list(staged);
    // The fence and the reserved number are stored only if a rewrite has ever probed the block.
    if (reserved > 0) {
      out.value(fence).number(reserved);
    }
  }

  private boolean isStageable(WriteTimestamp timestamp) {
    return !timestamp.isZeros() && timestamp.isAfter(latest.timestamp());
  }

  private Optional<StagedWrite> find(Digest digest) {
    return staged.stream()
        .filter(write -> write.timestamp().digest().equals(digest))
        .findFirst();
  }
}
