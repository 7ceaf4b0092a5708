package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Content;
import dev.tagma.internal.blocks.Grant;
import dev.tagma.internal.blocks.Payload;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.blocks.Tag;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * Commits a stamp that a reader has found, which also proves that somebody wrote it.
 *
 * <p>A correct server that committed it keeps the nonces of m correct ones. Each of those knows its
 * own, and grants again; their grants convince the rest. No correct server grants a stamp that was
 * made up.
 */
final class WritingBack {
  final Committing committing;

  private final Errand<?> errand;
  private final BlockId block;
  private final Candidate candidate;
  private final Optional<Content> content;
  private final Set<Integer> holders;
  private final Runnable onReply;
  private final Set<Integer> busy = new HashSet<>();

  /** How much proof each server was last shown. */
  private final Map<Integer, Integer> shown = new HashMap<>();

  /** Makes one for a candidate that is decoded. */
  WritingBack(Errand<?> errand, BlockId block, Candidate candidate, Runnable onReply) {
    this.errand = errand;
    this.block = block;
    this.candidate = candidate;
    this.onReply = onReply;
    content = candidate.content();
    holders = new HashSet<>(content.map(candidate.assembly::holders).orElse(Set.of()));
    committing = new Committing(errand, block, candidate.stamp, onReply);
  }

  /** Asks those of these servers for grants that have given none, if there is new proof. */
  void advance(Collection<Integer> servers) {
    for (int server : servers) {
      List<Tag> nonces = candidate.noncesOf(server);
      int proof = nonces.size() + committing.grants().size();
      if (!committing.grants().containsKey(server)
          && shown.getOrDefault(server, -1) < proof
          && busy.add(server)) {
        shown.put(server, proof);
        prepare(server, nonces);
      }
    }
    committing.send();
  }

  /** Returns whether some of these servers have refused, or have spoilt the commit. */
  boolean isStuck(Collection<Integer> servers) {
    return committing.wasRefused()
        || (busy.isEmpty() && !committing.grants().keySet().containsAll(servers));
  }

  private void prepare(int server, List<Tag> nonces) {
    Payload payload = content
        .filter(unused -> !holders.contains(server))
        .map(all -> all.payloadFor(server))
        .orElse(Payload.NONE);
    errand.ask(
        server,
        new Request.WriteBack(
            block, candidate.stamp, nonces, Grant.show(committing.grants(), server), payload),
        Reply.Granted.class,
        granted -> {
          busy.remove(server);
          committing.add(server, granted.grant());
          onReply.run();
        },
        refusal -> {
          busy.remove(server);
          if (refusal == Reply.Refusal.MISSING && holders.remove(server)) {
            shown.remove(server);
          }
          onReply.run();
        });
  }
}
