package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.Mac128;
import dev.tagma.internal.blocks.PrepareAck;
import dev.tagma.internal.blocks.coding.EncodedBlock;
import dev.tagma.internal.blocks.coding.PreparePayload;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * The write-back of a read: it prepares and commits a timestamp that a reader has found (Loft
 * paper, section 3.3.3). Its success also proves that a client wrote that timestamp, for which the
 * paper uses hashes of the nonces.
 *
 * <p>A correct server that has committed the timestamp stores the nonces of at least m correct
 * servers. Each of those servers recognises its own nonce and issues its prepare ack again, and
 * those acks convince the remaining servers. No correct server issues an ack for a timestamp that
 * was made up.
 */
final class WriteBack {
  final CommitRound commitRound;

  private final QuorumOperation<?> operation;
  private final BlockId block;
  private final ReadCandidate candidate;
  private final Optional<EncodedBlock> encoded;
  /** The servers that are known to hold the right fragment, and so are sent no data. */
  private final Set<Integer> holders;

  private final Runnable onReply;
  private final Set<Integer> inFlight = new HashSet<>();

  /**
   * How many nonces and prepare acks each server was last sent as proof. A server that has refused
   * is asked again only when there are more.
   */
  private final Map<Integer, Integer> proofCountSent = new HashMap<>();

  /** Creates the write-back of a candidate, which must already be decoded. */
  WriteBack(
      QuorumOperation<?> operation, BlockId block, ReadCandidate candidate, Runnable onReply) {
    this.operation = operation;
    this.block = block;
    this.candidate = candidate;
    this.onReply = onReply;
    encoded = candidate.encoded();
    holders = new HashSet<>(encoded.map(candidate.collector::holders).orElse(Set.of()));
    commitRound = new CommitRound(operation, block, candidate.timestamp, onReply);
  }

  /**
   * Asks each of the given servers for its prepare ack, unless it has given one or there is no new
   * proof to send it. Then sends the commit if there are enough acks.
   */
  void advance(Collection<Integer> servers) {
    for (int server : servers) {
      List<Mac128> nonces = candidate.noncesOf(server);
      int proofCount = nonces.size() + commitRound.acks().size();
      if (!commitRound.acks().containsKey(server)
          && proofCountSent.getOrDefault(server, -1) < proofCount
          && inFlight.add(server)) {
        proofCountSent.put(server, proofCount);
        prepare(server, nonces);
      }
    }
    commitRound.send();
  }

  /**
   * Returns whether the given servers do not suffice, because one of them has refused its prepare
   * ack, or a server that holds a fragment has refused the commit.
   */
  boolean needsOtherServers(Collection<Integer> servers) {
    return commitRound.wasRefusedByHolder()
        || (inFlight.isEmpty() && !commitRound.acks().keySet().containsAll(servers));
  }

  private void prepare(int server, List<Mac128> nonces) {
    PreparePayload payload = encoded
        .filter(unused -> !holders.contains(server))
        .map(all -> all.payloadFor(server))
        .orElse(PreparePayload.NONE);
    operation.ask(
        server,
        new BlockRequest.WriteBack(
            block,
            candidate.timestamp,
            nonces,
            PrepareAck.forServer(commitRound.acks(), server),
            payload),
        BlockReply.Prepared.class,
        prepared -> {
          inFlight.remove(server);
          commitRound.add(server, prepared.ack());
          onReply.run();
        },
        refusal -> {
          inFlight.remove(server);
          if (refusal == BlockReply.Refusal.MISSING && holders.remove(server)) {
            proofCountSent.remove(server);
          }
          onReply.run();
        });
  }
}
