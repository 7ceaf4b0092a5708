package dev.tagma.internal.replica;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.LoggedRecord;
import java.util.List;

/** The two kinds of record in a replica's log. */
final class Records {
  private static final int PROTOCOL = 0;
  private static final int SLOT = 1;

  /** What precedes the batch in a slot's record, so that recovery need not decode the batch. */
  record SlotHeader(long slot, Digest previous, Digest batch) implements Encodable {
    static SlotHeader read(Decoder in) {
      return new SlotHeader(in.number(), Digest.read(in), Digest.read(in));
    }

    @Override
    public void writeTo(Encoder out) {
      out.number(slot).value(previous).value(batch);
    }
  }

  private Records() {}

  static byte[] ofProtocol(Encodable record) {
    return new Encoder().tag(PROTOCOL).value(record).toArray();
  }

  static byte[] ofSlot(SlotHeader header, Batch batch) {
    return new Encoder(batch.size() + 128).tag(SLOT).value(header).value(batch).toArray();
  }

  /** Returns the batch in a slot's record. */
  static Batch batch(byte[] record) {
    Decoder in = new Decoder(record);
    in.tag();
    SlotHeader.read(in);
    return Batch.read(in);
  }

  /** Returns a replay that gives slots to a ledger, and collects the protocol's records. */
  static Log.Replay replayInto(Ledger ledger, List<LoggedRecord> protocolRecords) {
    return (address, record) -> {
      Decoder in = new Decoder(record);
      int tag = in.tag();
      switch (tag) {
        case PROTOCOL -> protocolRecords.add(new LoggedRecord(address, in.raw(in.remaining())));
        case SLOT -> ledger.recover(SlotHeader.read(in), address, record.length);
        default -> throw Decoder.unknown("log record", tag);
      }
    };
  }
}
