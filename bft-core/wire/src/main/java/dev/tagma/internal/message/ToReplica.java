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

  static ToReplica read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case ATTACH -> new Attach(SessionId.read(in));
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
   */
  record Attach(SessionId session) implements ToReplica {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ATTACH).value(session);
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
