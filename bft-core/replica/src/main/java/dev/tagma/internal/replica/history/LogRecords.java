package dev.tagma.internal.replica.history;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.replica.peer.Complaint;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Encodes and replays the records of a replica's write-ahead log. The first byte of a record is one
 * of the tags declared here.
 */
public final class LogRecords {
  private static final int PROTOCOL = 0;
  private static final int BATCH = 1;
  private static final int SLOT = 2;
  private static final int END = 3;
  private static final int COMPLAINTS = 4;
  private static final int BASE = 5;
  private static final int SUMMARY = 6;
  /**
   * A form of {@link #EPOCH} that contains the inherited records itself. Only version 0.1.0 wrote
   * it.
   */
  private static final int WHOLE_EPOCH = 7;

  private static final int INHERITED = 8;
  private static final int EPOCH = 9;
  private static final int ABORT = 10;

  private LogRecords() {}

  public static byte[] ofProtocol(Encodable record) {
    return new Encoder().tag(PROTOCOL).value(record).toArray();
  }

  /**
   * Encodes a batch that is in a slot, or that a view change may yet choose for that slot. The
   * digest is stored before the batch, so that a replay need not hash the batch.
   */
  static byte[] ofBatch(long slot, Batch batch) {
    return new Encoder()
        .tag(BATCH)
        .number(slot)
        .value(batch.digest())
        .value(batch)
        .toArray();
  }

  /**
   * Encodes the assignment of a batch to a slot, which becomes the last slot of the history.
   *
   * @param previous the history hash at the slot before
   */
  static byte[] ofSlot(long slot, Digest previous, Digest batch) {
    return new Encoder().tag(SLOT).number(slot).value(previous).value(batch).toArray();
  }

  /** Encodes that the history now ends at the given slot, with the given history hash. */
  static byte[] ofEnd(long slot, Digest history) {
    return new Encoder().tag(END).number(slot).value(history).toArray();
  }

  /**
   * Encodes the installation of a view's base: the history now ends with the given segment, and
   * belongs to the given view. The protocol's record is included, so that a crash keeps both or
   * neither.
   */
  static byte[] ofBase(long view, HistorySegment segment, Encodable record) {
    return new Encoder().tag(BASE).number(view).value(segment).value(record).toArray();
  }

  /**
   * Encodes a summary of the log: its epoch, the view that its history belongs to, and the highest
   * stable checkpoint.
   */
  static byte[] ofSummary(long epoch, long view, Optional<CheckpointId> stable) {
    return new Encoder()
        .tag(SUMMARY)
        .number(epoch)
        .number(view)
        .optional(stable)
        .toArray();
  }

  /**
   * Encodes the records that move a log into a new epoch. The protocol's inherited records come
   * first, each by itself, since together they may exceed the size limit for one record. A final
   * {@link #EPOCH} record makes them count, and discards everything of the earlier epoch. So a
   * crash before that record changes nothing.
   */
  static List<byte[]> ofEpoch(ClusterConfig cluster, List<Encodable> inherited) {
    List<byte[]> records = new ArrayList<>();
    inherited.forEach(
        record -> records.add(new Encoder().tag(INHERITED).value(record).toArray()));
    records.add(new Encoder()
        .tag(EPOCH)
        .number(cluster.epoch())
        .value(cluster.initialCheckpoint().orElseThrow())
        .number(inherited.size())
        .toArray());
    return records;
  }

  /**
   * Encodes a step of an abort: that this replica is stuck at an operation, or an abort vote, an
   * abort refusal or an abort certificate.
   */
  static byte[] ofAbort(AbortMessage record) {
    return new Encoder().tag(ABORT).value(record).toArray();
  }

  public static byte[] ofComplaints(List<Complaint> complaints) {
    return new Encoder().tag(COMPLAINTS).list(complaints).toArray();
  }

  /** Decodes the batch in a record that {@link #ofBatch} has encoded. */
  public static Batch batch(byte[] record) {
    Decoder in = new Decoder(record);
    in.tag();
    in.number();
    Digest.read(in);
    return Batch.read(in);
  }

  /**
   * Rebuilds the history, and collects all other logged facts, as the log's records are replayed in
   * order.
   */
  static final class Replay implements Log.ReplayListener {
    final List<Bytes> protocolRecords = new ArrayList<>();
    final List<Complaint> complaints = new ArrayList<>();
    final List<AbortMessage> aborts = new ArrayList<>();
    SlotIndex slotIndex;
    long epoch;
    Optional<CheckpointId> stable = Optional.empty();

    /**
     * The inherited records that wait for their EPOCH record, which says how many of the last ones
     * count. Any before those are left over from an attempt that a crash interrupted.
     */
    private final List<Bytes> inherited = new ArrayList<>();

    Replay(CheckpointId stored) {
      slotIndex = new SlotIndex(stored);
    }

    @Override
    public void record(long address, byte[] record) {
      Decoder in = new Decoder(record);
      int tag = in.tag();
      switch (tag) {
        case PROTOCOL -> protocolRecords.add(in.raw(in.remaining()));
        case BATCH ->
          slotIndex.replayBatch(new BatchIndex.LoggedBatch(
              in.number(), Digest.read(in), Batch.readTime(in), address, record.length));
        case SLOT -> slotIndex.applySlot(in.number(), Digest.read(in), Digest.read(in), address);
        case END -> slotIndex.setEnd(in.number(), Digest.read(in));
        case BASE -> {
          slotIndex.replayView(in.number());
          slotIndex.applyBase(HistorySegment.read(in), address);
          protocolRecords.add(in.raw(in.remaining()));
        }
        case COMPLAINTS -> complaints.addAll(in.list(Limits.REPLICAS, Complaint::read));
        case ABORT -> aborts.add(AbortMessage.read(in));
        case SUMMARY -> {
          epoch = in.number();
          slotIndex.replayView(in.number());
          stable = in.optional(CheckpointId::read);
        }
        case INHERITED -> inherited.add(in.raw(in.remaining()));
        case EPOCH -> {
          beginEpoch(in);
          int count = in.upTo(inherited.size());
          protocolRecords.addAll(inherited.subList(inherited.size() - count, inherited.size()));
          inherited.clear();
        }
        case WHOLE_EPOCH -> {
          beginEpoch(in);
          while (in.remaining() > 0) {
            protocolRecords.add(in.bytes(Integer.MAX_VALUE));
          }
        }
        default -> throw Decoder.unknownTag("log record", tag);
      }
    }

    /**
     * Starts a new epoch at its initial checkpoint, and discards everything that was replayed for
     * the earlier epoch.
     */
    private void beginEpoch(Decoder in) {
      epoch = in.number();
      stable = Optional.of(CheckpointId.read(in));
      slotIndex = new SlotIndex(stable.orElseThrow());
      complaints.clear();
      aborts.clear();
      protocolRecords.clear();
    }
  }
}
