package dev.tagma.internal.sim;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.replica.PeerMessage;
import java.util.HashSet;
import java.util.Set;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/**
 * Stands between the network and a faulty replica's own code, and holds requests back. Meanwhile it
 * has the replica order an old envelope again and again, so that slots go on committing.
 */
final class RequestDelayer implements Receiver {
  private final Scheduler scheduler;
  private final Receiver replica;
  private final ToLongFunction<Envelope> delayMillis;
  private final Set<Digest> seen = new HashSet<>();
  private @Nullable Runnable repeat;

  RequestDelayer(Scheduler scheduler, Receiver replica, ToLongFunction<Envelope> delayMillis) {
    this.scheduler = scheduler;
    this.replica = replica;
    this.delayMillis = delayMillis;
  }

  /** Has the first envelope that it let through ordered once more. */
  void orderOldEnvelope() {
    if (repeat != null) {
      repeat.run();
    }
  }

  @Override
  public void opened(Link link) {
    replica.opened(link);
  }

  @Override
  public void received(Link link, byte[] message, Runnable done) {
    Envelope envelope = envelopeIn(link, message);
    long millis = envelope == null ? 0 : delayMillis.applyAsLong(envelope);
    if (envelope != null && repeat == null && millis == 0 && link.peer() instanceof ClientId) {
      byte[] again = new ToReplica.Submit(false, envelope).encode();
      repeat = () -> replica.received(link, again, () -> {});
    }
    if (millis == 0) {
      replica.received(link, message, done);
      return;
    }
    done.run();
    if (seen.add(requireNonNull(envelope).digest())) {
      scheduler.after(1000 * millis, () -> replica.received(link, message, () -> {}));
    }
  }

  @Override
  public void closed(Link link) {
    replica.closed(link);
  }

  private static @Nullable Envelope envelopeIn(Link link, byte[] message) {
    if (link.peer() instanceof ReplicaId) {
      return message[0] == PeerMessage.FORWARD
          ? Decoder.decode(message, in -> in.tagged(PeerMessage.FORWARD, Envelope::read))
          : null;
    }
    if (message[0] == ToReplica.SUBMIT || message[0] == ToReplica.SHARE) {
      ToReplica request = Decoder.decode(message, ToReplica::read);
      return request instanceof ToReplica.Submit submit
          ? submit.envelope()
          : ((ToReplica.Share) request).envelope();
    }
    return null;
  }
}
