package dev.tagma.internal.replica;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.AbortMessage;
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
  /** Written only by 0.1.0: an {@link #EPOCH} that holds the inherited records itself. */
  private static final int WHOLE_EPOCH = 7;

  private static final int INHERITED = 8;
  private static final int EPOCH = 9;
  private static final int ABORT = 10;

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

  /**
   * Returns the records that take a log into an epoch. The protocol's inherited records come first,
   * one by one, since together they may exceed the limit for a record. They count only once the
   * last record follows, which sets the earlier epoch aside. So a crash in between changes nothing.
   */
  static List<byte[]> ofEpoch(Cluster cluster, List<Encodable> inherited) {
    List<byte[]> records = new ArrayList<>();
    inherited.forEach(
        record -> records.add(new Encoder().tag(INHERITED).value(record).toArray()));
    records.add(new Encoder()
        .tag(EPOCH)
        .number(cluster.epoch())
        .value(cluster.origin().orElseThrow())
        .number(inherited.size())
        .toArray());
    return records;
  }

  /** A stop at an operation, or a promise, a refusal or a certificate of its abort. */
  static byte[] ofAbort(AbortMessage record) {
    return new Encoder().tag(ABORT).value(record).toArray();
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
    final List<AbortMessage> aborts = new ArrayList<>();
    Ledger ledger;
    long epoch;
    Optional<Snapshot> stable = Optional.empty();

    /** What waits for an epoch's record. The first may be left from a step that a crash cut off. */
    private final List<Bytes> inherited = new ArrayList<>();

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
        case ABORT -> aborts.add(AbortMessage.read(in));
        case STANDING -> {
          epoch = in.number();
          ledger.recoverView(in.number());
          stable = in.optional(Snapshot::read);
        }
        case INHERITED -> inherited.add(in.raw(in.remaining()));
        case EPOCH -> {
          begin(in);
          int count = in.upTo(inherited.size());
          protocolRecords.addAll(inherited.subList(inherited.size() - count, inherited.size()));
          inherited.clear();
        }
        case WHOLE_EPOCH -> {
          begin(in);
          while (in.remaining() > 0) {
            protocolRecords.add(in.bytes(Integer.MAX_VALUE));
          }
        }
        default -> throw Decoder.unknown("log record", tag);
      }
    }

    private void begin(Decoder in) {
      epoch = in.number();
      stable = Optional.of(Snapshot.read(in));
      ledger = new Ledger(stable.orElseThrow());
      complaints.clear();
      aborts.clear();
      protocolRecords.clear();
    }
  }
}
