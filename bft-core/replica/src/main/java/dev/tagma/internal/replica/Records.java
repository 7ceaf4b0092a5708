package dev.tagma.internal.replica;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Trail;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** The kinds of record in a replica's log. */
final class Records {
  private static final int PROTOCOL = 0;
  private static final int BATCH = 1;
  private static final int SLOT = 2;
  private static final int END = 3;
  private static final int COMPLAINTS = 4;
  private static final int BASE = 5;
  private static final int STANDING = 6;
  private static final int EPOCH = 7;

  private Records() {}

  static byte[] ofProtocol(Encodable record) {
    return new Encoder().tag(PROTOCOL).value(record).toArray();
  }

  /**
   * A batch that is, or may come to be, in a slot. Its digest comes first, to spare recovery the
   * hashing.
   */
  static byte[] ofBatch(long slot, Batch batch) {
    return new Encoder()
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

  /**
   * From here on, the history ends with this trail, and is a view's. A protocol's record comes with
   * it.
   */
  static byte[] ofBase(long view, Trail trail, Encodable record) {
    return new Encoder().tag(BASE).number(view).value(trail).value(record).toArray();
  }

  /** The log's epoch, the view whose history it holds, and the highest stable checkpoint. */
  static byte[] ofStanding(long epoch, long view, Optional<Snapshot> stable) {
    return new Encoder()
        .tag(STANDING)
        .number(epoch)
        .number(view)
        .optional(stable)
        .toArray();
  }

  /** All before this is of an earlier epoch. The protocol's first records come with it. */
  static byte[] ofEpoch(Cluster cluster, List<Encodable> inherited) {
    Encoder out =
        new Encoder().tag(EPOCH).number(cluster.epoch()).value(cluster.origin().orElseThrow());
    inherited.forEach(record -> out.bytes(record.encode()));
    return out.toArray();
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

  /** What the records of a log add up to. */
  static final class Replay implements Log.Replay {
    final List<Bytes> protocolRecords = new ArrayList<>();
    final List<Complaint> complaints = new ArrayList<>();
    Ledger ledger;
    long epoch;
    Optional<Snapshot> stable = Optional.empty();

    Replay(Snapshot stored) {
      ledger = new Ledger(stored);
    }

    @Override
    public void record(long address, byte[] record) {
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
          ledger.recoverView(in.number());
          ledger.recoverBase(Trail.read(in), address);
          protocolRecords.add(in.raw(in.remaining()));
        }
        case COMPLAINTS -> complaints.addAll(in.list(Limits.REPLICAS, Complaint::read));
        case STANDING -> {
          epoch = in.number();
          ledger.recoverView(in.number());
          stable = in.optional(Snapshot::read);
        }
        case EPOCH -> begin(in);
        default -> throw Decoder.unknown("log record", tag);
      }
    }

    private void begin(Decoder in) {
      epoch = in.number();
      stable = Optional.of(Snapshot.read(in));
      ledger = new Ledger(stable.orElseThrow());
      complaints.clear();
      protocolRecords.clear();
      while (in.remaining() > 0) {
        protocolRecords.add(in.bytes(Integer.MAX_VALUE));
      }
    }
  }
}
