package dev.tagma.internal.sim.byzantine;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.engine.Scheduler;
import java.util.HashSet;
import java.util.Set;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/**
 * A filter between the network and a Byzantine primary's real code, which delays incoming requests.
 * It can also have the primary order an old envelope again, so that slots go on committing while
 * new requests wait.
 */
public final class RequestDelayer implements Receiver {
  private final Scheduler scheduler;
  private final Receiver replica;
  private final ToLongFunction<Envelope> delayMillis;
  /** The digests of the envelopes that have been delayed. Further copies of them are dropped. */
  private final Set<Digest> delayed = new HashSet<>();
  /**
   * Passes the old envelope to the replica again. It is null until a client's envelope has passed
   * without delay.
   */
  private @Nullable Runnable resubmitOldEnvelope;

  public RequestDelayer(
      Scheduler scheduler, Receiver replica, ToLongFunction<Envelope> delayMillis) {
    this.scheduler = scheduler;
    this.replica = replica;
    this.delayMillis = delayMillis;
  }

  /** Makes the replica order once more the first envelope from a client that was not delayed. */
  public void orderOldEnvelope() {
    if (resubmitOldEnvelope != null) {
      resubmitOldEnvelope.run();
    }
  }

  @Override
  public void opened(Link link) {
    replica.opened(link);
  }

  @Override
  public void received(Link link, byte[] message, MemoryPermit permit) {
    Envelope envelope = envelopeIn(link, message);
    long millis = envelope == null ? 0 : delayMillis.applyAsLong(envelope);
    if (envelope != null
        && resubmitOldEnvelope == null
        && millis == 0
        && link.peer() instanceof ClientId) {
      byte[] again = new ToReplica.Submit(false, envelope).encode();
      resubmitOldEnvelope = () -> replica.received(link, again, MemoryPermit.NONE);
    }
    if (millis == 0) {
      replica.received(link, message, permit);
      return;
    }
    permit.release();
    if (delayed.add(requireNonNull(envelope).digest())) {
      scheduler.after(1000 * millis, () -> replica.received(link, message, MemoryPermit.NONE));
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
    if (message[0] == ToReplica.SUBMIT || message[0] == ToReplica.SUBMIT_TO_ALL) {
      ToReplica request = Decoder.decode(message, ToReplica::read);
      return request instanceof ToReplica.Submit submit
          ? submit.envelope()
          : ((ToReplica.SubmitToAll) request).envelope();
    }
    return null;
  }
}
