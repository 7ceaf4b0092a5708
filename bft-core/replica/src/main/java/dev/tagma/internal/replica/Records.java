package dev.tagma.internal.replica;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Trail;
import java.util.List;

/** The kinds of record in a replica's log. */
final class Records {
  private static final int PROTOCOL = 0;
  private static final int BATCH = 1;
  private static final int SLOT = 2;
  private static final int END = 3;
  private static final int COMPLAINTS = 4;
  private static final int BASE = 5;

  private Records() {}

  static byte[] ofProtocol(Encodable record) {
    return new Encoder().tag(PROTOCOL).value(record).toArray();
  }

  /**
   * A batch that is, or may come to be, in a slot. Its digest comes first, to spare recovery the
   * hashing.
   */
  static byte[] ofBatch(long slot, Batch batch) {
    return new Encoder(batch.size() + 128)
        .tag(BATCH)
        .number(slot)
        .value(batch.digest())
        .value(batch)
        .toArray();
  }

  /** From here on, the history ends with this batch in this slot. */
  static byte[] ofSlot(long slot, Digest previous, Digest batch) {
    return new Encoder().tag(SLOT).number(slot).value(previous).value(batch).toArray();
  }

  /** From here on, the history ends at this slot, with this hash. */
  static byte[] ofEnd(long slot, Digest history) {
    return new Encoder().tag(END).number(slot).value(history).toArray();
  }

  /** From here on, the history ends with this trail. A protocol's record comes with it. */
  static byte[] ofBase(Trail trail, Encodable record) {
    return new Encoder().tag(BASE).value(trail).value(record).toArray();
  }

  static byte[] ofComplaints(List<Complaint> complaints) {
    return new Encoder().tag(COMPLAINTS).list(complaints).toArray();
  }

  /** Returns the batch in a batch's record. */
  static Batch batch(byte[] record) {
    Decoder in = new Decoder(record);
    in.tag();
    in.number();
    Digest.read(in);
    return Batch.read(in);
  }

  /** Returns a replay that gives batches and slots to a ledger, and collects the other records. */
  static Log.Replay replayInto(
      Ledger ledger, List<Bytes> protocolRecords, List<Complaint> complaints) {
    return (address, record) -> {
      Decoder in = new Decoder(record);
      int tag = in.tag();
      switch (tag) {
        case PROTOCOL -> protocolRecords.add(in.raw(in.remaining()));
        case BATCH ->
          ledger.recoverBatch(new Shelf.Item(
              in.number(), Digest.read(in), Batch.readTime(in), address, record.length));
        case SLOT -> ledger.recoverSlot(in.number(), Digest.read(in), Digest.read(in), address);
        case END -> ledger.moveTo(in.number(), Digest.read(in));
        case BASE -> {
          ledger.recoverBase(Trail.read(in), address);
          protocolRecords.add(in.raw(in.remaining()));
        }
        case COMPLAINTS -> complaints.addAll(in.list(Limits.REPLICAS, Complaint::read));
        default -> throw Decoder.unknown("log record", tag);
      }
    };
  }
}
