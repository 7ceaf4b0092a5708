package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;

/**
 * The read of one block (Loft paper, section 3.3.3).
 *
 * <p>A read takes one round if a quorum reports the same timestamp and m servers send valid
 * fragments. Otherwise it asks all servers. If still no quorum reports the version that it is about
 * to return, it writes that version back, so that no later read can return an earlier one. The
 * write-back also proves that a client wrote that version, so the paper's nonce hashes are not
 * needed.
 */
final class ReadOperation extends QuorumOperation<ReadOperation.Result> {
  /**
   * The result of a read.
   *
   * @param chosen the version that the read returns
   * @param firstReplies each server's first reply
   */
  record Result(ReadCandidate chosen, Map<Integer, BlockReply.ReadResult> firstReplies) {}

  private final BlockId block;
  /** The servers whose fragments a repair wants to check. It is empty for an ordinary read. */
  private final Set<Integer> examined;

  private final ReadReplies replies;
  private final Set<Integer> askedServers = new TreeSet<>();

  /** The servers that have yet to answer, with one entry for each unanswered request. */
  private final List<Integer> inFlight = new ArrayList<>();

  private final Map<ReadCandidate, WriteBack> writeBacks = new LinkedHashMap<>();
  private final boolean isForRewrite;
  private boolean softTimedOut;

  /**
   * Creates a read that also waits for the fragments of the {@code examined} servers, so that a
   * repair can tell whether those fragments are sound.
   */
  ReadOperation(BlockClientCore core, BlockId block, Set<Integer> examined) {
    this(core, block, examined, false);
  }

  private ReadOperation(
      BlockClientCore core, BlockId block, Set<Integer> examined, boolean isForRewrite) {
    super(core, !examined.isEmpty());
    this.isForRewrite = isForRewrite;
    this.block = block;
    this.examined = examined;
    replies = new ReadReplies(core);
  }

  /**
   * Returns a read that prepares for a rewrite, for use after an ordinary read or a rewrite has
   * failed. Its result must be used only for a {@code RewriteOperation}, because the version may
   * not be committed at a quorum.
   *
   * <p>Until its soft timeout, this read insists on the latest timestamp that an examined server
   * reports, because that server would refuse the rewrite of an older one. It ends as soon as a
   * write-back has f+1 prepare acks: they prove the write, and fences may refuse its commit.
   */
  static ReadOperation forRewrite(BlockClientCore core, BlockId block, Set<Integer> examined) {
    return new ReadOperation(core, block, examined, true);
  }

  @Override
  void begin() {
    examined.forEach(server -> askOnce(server, true));
    preferredQuorum().forEach(server -> askOnce(server, askedServers.size() < codeParams.m()));
  }

  @Override
  void onSoftTimeout() {
    softTimedOut = true;
    writeBacks.values().forEach(writeBack -> writeBack.commitRound.onSoftTimeout());
    replies.nominateLatest();
    replies.recentEnough().forEach(candidate -> candidate.askedForFragment.clear());
    // If a fence has stopped a write-back, ask for the latest commits again. The rewrite that set
    // the fence may have committed by now, and the read can return that instead.
    if (writeBacks.values().stream()
        .anyMatch(writeBack -> !writeBack.commitRound.fenced().isEmpty())) {
      codeParams.everyServer().stream()
          .filter(server -> !inFlight.contains(server))
          .toList()
          .forEach(server -> ask(server, new BlockRequest.Read(block, true, Optional.empty())));
    }
    advance();
  }

  private void advance() {
    boolean waits = !softTimedOut && inFlight.stream().anyMatch(this::isConnected);
    if (waits && !replies.firstReplies().keySet().containsAll(examined)) {
      return;
    }
    List<ReadCandidate> candidates = replies.recentEnough();
    writeBacks.keySet().retainAll(candidates);
    List.copyOf(writeBacks.keySet()).forEach(this::writeBack);
    for (ReadCandidate candidate : candidates) {
      if (canReturn(candidate)) {
        finish(new Result(candidate, replies.firstReplies()));
        return;
      } else if (isForRewrite && !softTimedOut) {
        break;
      }
    }
    if (waits && writeBacks.isEmpty()) {
      return;
    }
    // Ask the remaining servers before writing back. Their reports may complete a quorum for one
    // timestamp, which makes the write-back unnecessary.
    boolean hasAskedAll = askedServers.size() == codeParams.servers();
    codeParams.everyServer().forEach(server -> askOnce(server, true));
    // Find the idle servers once, and ask each about every candidate. Otherwise a Byzantine server
    // that reports ever newer timestamps could keep them from being asked about the real ones.
    List<Integer> idle = codeParams.everyServer().stream()
        .filter(server -> !inFlight.contains(server))
        .toList();
    for (ReadCandidate candidate : candidates) {
      if (!candidate.isDecoded()) {
        fetchFragments(candidate, idle);
      } else if (hasAskedAll || inFlight.stream().noneMatch(this::isConnected)) {
        writeBack(candidate);
      }
    }
  }

  /**
   * Returns whether the read may end by returning a candidate's version. If no write-back of it has
   * begun, it must be decoded and a quorum must have reported it. Otherwise the write-back must be
   * complete, or, in a read for a rewrite, have f+1 prepare acks.
   */
  private boolean canReturn(ReadCandidate candidate) {
    WriteBack begun = writeBacks.get(candidate);
    if (isForRewrite && begun != null && begun.commitRound.acks().size() > codeParams.f()) {
      return true;
    }
    // A write-back that has begun must complete, because abandoning it would leave its fragments
    // staged.
    return begun == null
        ? candidate.isDecoded() && candidate.servingReporters.size() >= codeParams.quorum()
        : begun.commitRound.isComplete();
  }

  private void writeBack(ReadCandidate candidate) {
    WriteBack writeBack = writeBacks.computeIfAbsent(
        candidate, unused -> new WriteBack(this, block, candidate, this::advance));
    List<Integer> preferredQuorum = preferredQuorum();
    writeBack.advance(preferredQuorum);
    if (writeBack.commitRound.needsMoreAcks()
        && (softTimedOut || writeBack.needsOtherServers(preferredQuorum))) {
      writeBack.advance(codeParams.everyServer());
    }
  }

  private void fetchFragments(ReadCandidate candidate, List<Integer> servers) {
    for (int server : servers) {
      if (!candidate.collector.has(server) && candidate.askedForFragment.add(server)) {
        ask(server, new BlockRequest.Read(block, true, Optional.of(candidate.timestamp.digest())));
      }
    }
  }

  private void askOnce(int server, boolean withFragment) {
    if (askedServers.add(server)) {
      ask(server, new BlockRequest.Read(block, withFragment, Optional.empty()));
    }
  }

  private void ask(int server, BlockRequest.Read read) {
    inFlight.add(server);
    ask(
        server,
        read,
        BlockReply.ReadResult.class,
        reply -> {
          inFlight.remove(Integer.valueOf(server));
          if (reply.rebuilding()) {
            core.ranking.recordLate(server);
          }
          replies.add(server, reply);
          advance();
        },
        refusal -> {
          inFlight.remove(Integer.valueOf(server));
          advance();
        });
  }
}
