package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.WriteTimestamp;
import dev.tagma.internal.blocks.coding.EncodedBlock;
import dev.tagma.internal.blocks.coding.PreparePayload;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * An admin's operation that writes a block again with the bytes that were just read from it, so
 * that servers drop its abandoned writes. It probes, sets fences and commits, as
 * {@link BlockRequest.Rewrite} explains. Its result is empty on success, and otherwise the reason
 * why it gave up.
 */
final class RewriteOperation extends QuorumOperation<Optional<String>> {
  private final BlockId block;
  private final WriteTimestamp readTimestamp;
  private final Optional<EncodedBlock> encoded;
  private final boolean needsAll;
  private final TimestampChooser chooser;
  private final Set<Integer> inFlight = new HashSet<>();
  private final Set<Integer> refusers = new HashSet<>();
  private final Set<Integer> askedToFence = new HashSet<>();
  /** The commit round, or null while the operation is still probing. */
  private @Nullable CommitRound commitRound;

  /**
   * Creates a rewrite of the version that a read has returned.
   *
   * @param needsAll whether every server must accept the probe, and not only a quorum. A server
   *     that is left out may hold a partly committed write, whose write-back the fences would then
   *     stop. So a quorum is used only for a block that earlier fences may already have made
   *     unreadable
   */
  RewriteOperation(BlockClientCore core, BlockId block, ReadCandidate read, boolean needsAll) {
    super(core, needsAll);
    this.block = block;
    this.needsAll = needsAll;
    readTimestamp = read.timestamp;
    encoded = read.encoded();
    chooser = new TimestampChooser(codeParams);
  }

  /** Returns whether the probe has succeeded, so that servers have been asked to set fences. */
  boolean mayHaveFenced() {
    return commitRound != null;
  }

  @Override
  void begin() {
    advance();
  }

  @Override
  void onSoftTimeout() {
    if (commitRound != null) {
      commitRound.onSoftTimeout();
    } else if (needsAll) {
      finish(Optional.of("not every server took part in time"));
      return;
    } else {
      chooser.retarget();
    }
    advance();
  }

  private void advance() {
    if (commitRound == null) {
      if (!chooser.isSafe() && !awaitsAny()) {
        chooser.retarget();
      }
      if (!chooser.isSafe() || chooser.acks().size() < probesNeeded()) {
        codeParams.everyServer().forEach(this::probe);
        return;
      }
      if (chooser.target() <= readTimestamp.number()) {
        finish(Optional.of(
            "the servers offered a timestamp number that is not above the block's current one"));
        return;
      }
      commitRound = new CommitRound(this, block, timestamp(), this::advance);
    }
    CommitRound commit = commitRound;
    codeParams.everyServer().forEach(server -> requestFence(server, commit));
    commit.send();
    if (commit.isComplete()) {
      finish(Optional.empty());
    }
  }

  private int probesNeeded() {
    return needsAll ? codeParams.servers() : codeParams.quorum();
  }

  private WriteTimestamp timestamp() {
    return new WriteTimestamp(chooser.target(), readTimestamp.digest());
  }

  /**
   * Sends a probe to a server that needs one. A probe names a block of zeros, so the server stages
   * nothing. Its prepare ack is never passed on.
   */
  private void probe(int server) {
    if (refusers.contains(server) || !chooser.needsAsking(server) || !inFlight.add(server)) {
      return;
    }
    ask(
        server,
        request(
            server,
            true,
            new WriteTimestamp(chooser.target(), WriteTimestamp.ZEROS),
            PreparePayload.NONE),
        BlockReply.Prepared.class,
        prepared -> {
          inFlight.remove(server);
          // Ignore a late reply to a probe, because the number must not change once fences are set.
          if (commitRound == null) {
            chooser.add(server, prepared);
            advance();
          }
        },
        refusal -> {
          inFlight.remove(server);
          refusers.add(server);
          if (commitRound == null && codeParams.servers() - refusers.size() < probesNeeded()) {
            finish(Optional.of("server " + server + ": " + refusal.reason()));
          } else {
            advance();
          }
        });
  }

  /**
   * Sends a server the rewrite itself, once. A server that accepts it stores its fragment and sets
   * its fence.
   */
  private void requestFence(int server, CommitRound commit) {
    if (askedToFence.add(server)) {
      PreparePayload payload =
          encoded.map(all -> all.payloadFor(server)).orElse(PreparePayload.NONE);
      ask(
          server,
          request(server, false, timestamp(), payload),
          BlockReply.Prepared.class,
          prepared -> {
            if (prepared.number() == chooser.target()) {
              commit.add(server, prepared.ack());
            }
            advance();
          },
          refusal -> advance());
    }
  }

  private BlockRequest request(
      int server, boolean isProbe, WriteTimestamp timestamp, PreparePayload payload) {
    return new BlockRequest.Rewrite(
        readTimestamp,
        isProbe,
        new BlockRequest.Prepare(block, timestamp, chooser.timestampProofsFor(server), payload));
  }
}
