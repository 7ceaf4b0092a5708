package dev.tagma.internal.message;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;

/** A message from a client to a replica. */
public sealed interface ToReplica extends Encodable {
  int ATTACH = 1;
  int SUBMIT = 2;
  int READ = 3;
  int ASK_STATUS = 4;
  int SHARE = 5;
  int ASK = 6;

  static ToReplica read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case ATTACH -> new Attach(SessionId.read(in), in.flag());
      case SHARE -> new Share(Envelope.read(in));
      case ASK -> new Ask(SessionId.read(in), in.number(), in.number(), in.flag());
      case SUBMIT -> new Submit(in.flag(), Envelope.read(in));
      case READ ->
        new Read(
            in.number(),
            in.list(Limits.ENVELOPE_OPERATIONS, each -> each.bytes(Limits.PAYLOAD_BYTES)));
      case ASK_STATUS -> new AskStatus();
      default -> throw Decoder.unknown("client message", tag);
    };
  }

  /**
   * Asks for a session's replies to be sent on this connection, in place of any other session's.
   *
   * @param whole whether large results are to come whole from this replica, and not as a hash
   */
  record Attach(SessionId session, boolean whole) implements ToReplica {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ATTACH).value(session).flag(whole);
    }
  }

  /**
   * A large envelope, which every replica is sent. The primary orders it, and need not pass it on.
   */
  record Share(Envelope envelope) implements ToReplica {
    @Override
    public void writeTo(Encoder out) {
      out.tag(SHARE).value(envelope);
    }
  }

  /**
   * Asks for an envelope's reply again, and for the slow path up to its slot.
   *
   * @param slot where f+1 replicas have said that it ran, which a witness cannot know
   * @param whole whether large results are to come whole this time
   */
  record Ask(SessionId session, long first, long slot, boolean whole) implements ToReplica {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ASK).value(session).number(first).number(slot).flag(whole);
    }
  }

  /**
   * Asks for an envelope to be ordered.
   *
   * @param retry whether it may have been executed already
   */
  record Submit(boolean retry, Envelope envelope) implements ToReplica {
    @Override
    public void writeTo(Encoder out) {
      out.tag(SUBMIT).flag(retry).value(envelope);
    }
  }

  /** Asks for queries to be answered in one round, without being ordered. */
  record Read(long round, List<Bytes> queries) implements ToReplica {
    @Override
    public void writeTo(Encoder out) {
      out.tag(READ).number(round).number(queries.size());
      queries.forEach(out::bytes);
    }
  }

  /** Asks how a replica is doing. */
  record AskStatus() implements ToReplica {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ASK_STATUS);
    }
  }
}
