package dev.tagma.internal.replica;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.log.Disk;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.util.Halt;
import java.io.IOException;
import java.util.List;
import java.util.Optional;

/**
 * What a replica finds on its disk when it starts.
 *
 * @param stable the highest stable checkpoint that the log names
 */
record Recovered(
    StoredState state,
    Log log,
    long epoch,
    Ledger ledger,
    Optional<Snapshot> stable,
    List<Bytes> protocolRecords,
    List<Complaint> complaints,
    List<AbortMessage> aborts) {
  /** Reads the disk, whose log may still be in an earlier epoch than the cluster. */
  static Recovered read(StoredState state, Disk disk, Log.Settings settings) throws IOException {
    Records.Replay replay = new Records.Replay(state.snapshot());
    return of(state, Log.open(disk, settings, replay), replay);
  }

  /** Takes the log into the current epoch, in one durable step, unless it is there. */
  Recovered in(Epochs epochs, ReplicaId self, Protocol.Factory factory) throws IOException {
    if (epoch == epochs.number()) {
      return this;
    }
    if (epoch > epochs.number()) {
      throw new Halt(
          "the log is in epoch %s, but the folder knows only epoch %s. Copy %s and %s/ from another member's"
              .formatted(epoch, epochs.number(), ClusterFile.NAME, EpochFolder.NAME));
    }
    List<byte[]> records = Records.ofEpoch(epochs.current(), inheritance(epochs, self, factory));
    Records.Replay replay = new Records.Replay(state.snapshot());
    long address = log.end();
    for (byte[] record : records) {
      replay.record(address, record);
      address += Log.footprint(record);
    }
    // One append stays within one segment, so these records are later dropped together.
    log.append(records);
    log.sync();
    return of(state, log, replay);
  }

  /**
   * Returns whether the log goes on from the stored state. If not, the state was lost, half fetched
   * or left behind by an epoch, and is fetched again.
   */
  boolean hasState() {
    return !state.isPartial()
        && ledger.passesThrough(state.snapshot().slot(), state.snapshot().history());
  }

  private List<Encodable> inheritance(Epochs epochs, ReplicaId self, Protocol.Factory factory) {
    if (protocolRecords.isEmpty()) {
      return List.of();
    }
    if (epoch < epochs.first().epoch()) {
      throw new Halt(
          "the log is in epoch %s, but the folder knows none before epoch %s. Copy %s/ from another member's"
              .formatted(epoch, epochs.first().epoch(), EpochFolder.NAME));
    }
    return factory.inherit(self, epochs.at(epoch), protocolRecords, epochs.current());
  }

  private static Recovered of(StoredState state, Log log, Records.Replay replay) {
    return new Recovered(
        state,
        log,
        replay.epoch,
        replay.ledger,
        replay.stable,
        replay.protocolRecords,
        replay.complaints,
        replay.aborts);
  }
}
