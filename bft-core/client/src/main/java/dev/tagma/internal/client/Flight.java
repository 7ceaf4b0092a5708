package dev.tagma.internal.client;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** An envelope that was sent, with its calls and the replies so far. */
final class Flight {
  private final Envelope envelope;
  private final List<Call> calls;
  private final long sentAt;
  private final long patience;
  private final Map<ReplicaId, ToClient.Reply> replies = new TreeMap<>();
  private ToClient.@Nullable Reply agreed;

  Flight(Envelope envelope, List<Call> calls, long sentAt, long patience) {
    this.patience = patience;
    this.envelope = envelope;
    this.calls = calls;
    this.sentAt = sentAt;
  }

  long first() {
    return envelope.header().first();
  }

  List<Call> calls() {
    return calls;
  }

  int bytes() {
    return envelope.size();
  }

  ToReplica.Submit firstMessage() {
    return new ToReplica.Submit(false, envelope);
  }

  ToReplica.Submit retryMessage() {

    return new ToReplica.Submit(true, envelope);
  }

  void reportRoundTrip(RetryTimer timer, long now) {
    timer.observe(now - sentAt, patience);
  }

  Set<ReplicaId> answered() {
    return replies.keySet();
  }

  /** Counts a reply in place of its sender's last. Committed replies match on slot and result. */
  void count(ReplicaId sender, ToClient.Reply reply, int quorum) {
    if (agreed != null) {
      return;
    }
    replies.put(sender, reply);
    List<ToClient.Reply> matching = replies.values().stream()
        .filter(other -> other.position().slot() == reply.position().slot()
            && other.results().equals(reply.results()))
        .toList();
    if (matching.size() >= quorum) {
      // The lowest view among them is one that a correct replica has reached.
      agreed = Collections.min(
          matching, Comparator.comparingLong(other -> other.position().view()));
    }
  }

  ToClient.@Nullable Reply agreed() {
    return agreed;
  }
}
