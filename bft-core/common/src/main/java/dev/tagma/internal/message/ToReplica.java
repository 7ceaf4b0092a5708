package dev.tagma.internal.message;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.MacKey;
import java.util.List;

/** A message from a client to a replica. */
public sealed interface ToReplica extends Encodable {
  int ATTACH = 1;
  int SUBMIT = 2;
  int READ = 3;
  int ASK_STATUS = 4;
  int SUBMIT_TO_ALL = 5;
  int ASK_REPLY = 6;

  static ToReplica read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case ATTACH -> new Attach(SessionId.read(in), in.flag());
      case SUBMIT_TO_ALL -> new SubmitToAll(Envelope.read(in));
      case ASK_REPLY -> new AskReply(SessionId.read(in), in.number(), in.number(), in.flag());
      case SUBMIT ->
        new Submit(in.flag(), Envelope.read(in), in.bytes(Limits.REPLICAS * MacKey.MAC_BYTES));
      case READ ->
        new Read(
            in.number(),
            in.list(Limits.ENVELOPE_OPERATIONS, each -> each.bytes(Limits.PAYLOAD_BYTES)));
      case ASK_STATUS -> new AskStatus();
      default -> throw Decoder.unknownTag("client message", tag);
    };
  }

  /**
   * A request to send a session's replies on this connection, in place of any other session's
   * replies.
   *
   * @param whole whether this replica should send large results whole, and not as a hash
   */
  record Attach(SessionId session, boolean whole) implements ToReplica {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ATTACH).value(session).flag(whole);
    }
  }

  /**
   * A large envelope that the client sends to every replica. The primary orders it by its digest,
   * and need not pass it on to the backups. This is the separate request transmission in section
   * 3.1 of "Byzantine Fault Tolerance Can Be Fast" (Castro and Liskov, 2001).
   */
  record SubmitToAll(Envelope envelope) implements ToReplica {
    @Override
    public void writeTo(Encoder out) {
      out.tag(SUBMIT_TO_ALL).value(envelope);
    }
  }

  /**
   * A request to send an envelope's reply again, and to run the slow path up to the envelope's
   * slot.
   *
   * @param first the number of the envelope's first operation
   * @param slot the slot in which f+1 replicas have said that the envelope ran. A witness has no
   *     other way to know it
   * @param whole whether large results should be sent whole this time
   */
  record AskReply(SessionId session, long first, long slot, boolean whole) implements ToReplica {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ASK_REPLY).value(session).number(first).number(slot).flag(whole);
    }
  }

  /**
   * A request to order an envelope.
   *
   * @param retry whether the client has sent the envelope before, so that it may have been executed
   *     already
   * @param macs the client's MAC of the envelope's digest for each replica, in the order of their
   *     ids, by which the backups can vouch for the envelope. It may be empty
   */
  record Submit(boolean retry, Envelope envelope, Bytes macs) implements ToReplica {
    public Submit(boolean retry, Envelope envelope) {
      this(retry, envelope, Bytes.EMPTY);
    }

    /** Returns the MAC for a replica. The message must have MACs. */
    public Bytes macFor(ReplicaId replica) {
      int start = replica.index() * MacKey.MAC_BYTES;
      return macs.slice(start, start + MacKey.MAC_BYTES);
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(SUBMIT).flag(retry).value(envelope).bytes(macs);
    }
  }

  /**
   * A one-round read: a request to answer queries without ordering them. See the read-only
   * optimisation in section 6.1 of the PBFT paper (Castro and Liskov, 2002).
   *
   * @param round a number that the answers repeat, so that the client can match them to this
   *     request
   */
  record Read(long round, List<Bytes> queries) implements ToReplica {
    @Override
    public void writeTo(Encoder out) {
      out.tag(READ).number(round).number(queries.size());
      queries.forEach(out::bytes);
    }
  }

  /** A request for the replica's {@link ToClient.Status}. */
  record AskStatus() implements ToReplica {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ASK_STATUS);
    }
  }
}
