package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.TimestampProof;
import dev.tagma.internal.blocks.WriteTimestamp;
import dev.tagma.internal.blocks.coding.EncodedBlock;
import dev.tagma.internal.blocks.coding.PreparePayload;
import dev.tagma.internal.codec.Digest;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * The write of one whole block, which is prepared at a quorum under one timestamp and then
 * committed. That normally takes two rounds. If the servers' numbers differ, the prepare is
 * repeated with a chosen number (Loft paper, section 3.3.2).
 */
final class WriteOperation extends QuorumOperation<WriteTimestamp> {
  private final BlockId block;
  private final Optional<EncodedBlock> encoded;
  private final Digest digest;

  private final TimestampChooser chooser;
  private final Runnable onPrepared;
  /**
   * The servers that are sent prepares. They are a quorum at first, and all servers once one is
   * late or refuses, or a quorum's replies do not yield a number that the write may use.
   */
  private final Set<Integer> selected = new TreeSet<>();

  private final Set<Integer> inFlight = new HashSet<>();
  /**
   * The servers that have stored their fragments, so that a repeated prepare need not carry any
   * data.
   */
  private final Set<Integer> holders = new HashSet<>();

  private final Set<Integer> refusers = new HashSet<>();
  /** The commit round, or null until a quorum has prepared a safe timestamp. */
  private @Nullable CommitRound commitRound;

  private boolean softTimedOut;

  WriteOperation(BlockClientCore core, BlockId block, byte[] bytes, Runnable onPrepared) {
    super(core, false);
    this.onPrepared = onPrepared;
    this.block = block;
    encoded = core.coder.encode(bytes);
    digest = encoded.map(EncodedBlock::digest).orElse(WriteTimestamp.ZEROS);
    chooser = new TimestampChooser(codeParams);
  }

  /**
   * Returns whether a refusal is permanent. For a write that includes {@code FENCED}, by which a
   * server refuses a commit below a rewrite's timestamp, because retrying under a higher timestamp
   * could make the write take effect twice.
   */
  @Override
  boolean isPermanent(BlockReply.Refusal why) {
    return why == BlockReply.Refusal.FENCED || super.isPermanent(why);
  }

  @Override
  void begin() {
    selected.addAll(preferredQuorum());
    advance();
  }

  @Override
  void onSoftTimeout() {
    softTimedOut = true;
    if (commitRound == null) {
      chooser.retarget();
    } else {
      commitRound.onSoftTimeout();
    }
    advance();
  }

  private void advance() {
    // The number is still too low to order this write after the earlier ones. Ask all servers
    // first, since more replies can lower the number that is needed. Approaching it in steps is the
    // last resort, because a number that is prepared and not used leaves fragments staged.
    if (chooser.hasQuorum() && !chooser.isSafe()) {
      selectAll();
      if (softTimedOut || !awaitsAny()) {
        chooser.retarget();
      }
    }
    WriteTimestamp timestamp = new WriteTimestamp(chooser.target(), digest);
    boolean isPrepared =
        commitRound == null && chooser.isSafe() && chooser.acks().size() >= codeParams.quorum();
    if (isPrepared) {
      commitRound = new CommitRound(this, block, timestamp, this::advance);
    }
    CommitRound commit = commitRound;
    if (commit != null) {
      chooser.acks().forEach(commit::add);
      commit.send();
    }
    if (isPrepared) {
      onPrepared.run();
    }
    if (commit == null || commit.needsMoreAcks()) {
      if (softTimedOut || !refusers.isEmpty() || (commit != null && commit.wasRefusedByHolder())) {
        selectAll();
      }
      prepareAtSelected();
    }
    if (commit != null && commit.isComplete()) {
      finish(timestamp);
    }
  }

  private void selectAll() {
    if (selected.addAll(codeParams.everyServer())) {
      prepareAtSelected();
    }
  }

  private void prepareAtSelected() {
    for (int server : selected) {
      if (!inFlight.contains(server) && !refusers.contains(server) && chooser.needsAsking(server)) {
        prepare(server, new WriteTimestamp(chooser.target(), digest));
      }
    }
  }

  private void prepare(int server, WriteTimestamp timestamp) {
    boolean omitsPayload = holders.contains(server);
    PreparePayload payload = omitsPayload
        ? PreparePayload.NONE
        : encoded.map(all -> all.payloadFor(server)).orElse(PreparePayload.NONE);
    List<TimestampProof.ForServer> timestampProofs =
        timestamp.number() == 0 ? List.of() : chooser.timestampProofsFor(server);

    inFlight.add(server);
    ask(
        server,
        new BlockRequest.Prepare(block, timestamp, timestampProofs, payload),
        BlockReply.Prepared.class,
        prepared -> {
          inFlight.remove(server);
          holders.add(server);
          chooser.add(server, prepared);
          advance();
        },
        refusal -> {
          inFlight.remove(server);
          holders.remove(server);
          // If a prepare without data gets MISSING, a later commit has removed the staged fragment,
          // and the next prepare sends it again. Any other refusal rules the server out.
          if (!omitsPayload || refusal != BlockReply.Refusal.MISSING) {
            refusers.add(server);
            core.ranking.recordLate(server);
          }
          advance();
        });
  }
}
