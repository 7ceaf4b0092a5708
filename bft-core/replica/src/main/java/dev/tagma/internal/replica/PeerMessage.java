package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Batch;
import java.util.List;

/**
 * A message between replicas, other than a protocol's own. Those follow the tag {@link #PROTOCOL}.
 */
public sealed interface PeerMessage extends Encodable {
  int PROTOCOL = 0;
  int FORWARD = 1;
  int OFFER = 2;
  int WANT_BATCHES = 3;
  int WANT_HISTORY = 4;
  int HISTORY = 5;

  int MAX_WANTED_BATCHES = 1024;
  int MAX_HISTORY_SLOTS = 4 * Cadence.MAX_WINDOW;

  static PeerMessage read(int tag, Decoder in) {
    return switch (tag) {
      case FORWARD -> new Forward(Envelope.read(in));
      case OFFER -> new Offer(Batch.read(in));
      case WANT_BATCHES -> new WantBatches(in.list(MAX_WANTED_BATCHES, Digest::read));
      case WANT_HISTORY -> new WantHistory(in.number(), in.upTo(MAX_HISTORY_SLOTS));
      case HISTORY -> new HistoryPart(in.number(), in.list(MAX_HISTORY_SLOTS, Digest::read));
      default -> throw Decoder.unknown("peer message", tag);
    };
  }

  static byte[] ofProtocol(Encodable message) {
    return new Encoder().tag(PROTOCOL).value(message).toArray();
  }

  /** A client's envelope, which a backup passes to the primary. */
  record Forward(Envelope envelope) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(FORWARD).value(envelope);
    }
  }

  /** A batch. It promises nothing: a protocol's messages give it a slot, by its digest. */
  record Offer(Batch batch) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(OFFER).value(batch);
    }
  }

  /** Asks for batches, the most urgent first. */
  record WantBatches(List<Digest> digests) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(WANT_BATCHES).list(digests);
    }
  }

  /** Asks which batches fill the slots that follow one. */
  record WantHistory(long after, int slots) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(WANT_HISTORY).number(after).number(slots);
    }
  }

  /**
   * The batches of the slots that follow one. It is believed only if it leads to a stable
   * checkpoint.
   */
  record HistoryPart(long after, List<Digest> batches) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(HISTORY).number(after).list(batches);
    }
  }
}
