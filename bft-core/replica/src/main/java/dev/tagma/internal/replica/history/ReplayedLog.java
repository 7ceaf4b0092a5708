package dev.tagma.internal.replica.history;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.disk.Disk;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.peer.Complaint;
import dev.tagma.internal.state.StoredState;
import java.io.IOException;
import java.util.List;
import java.util.Optional;

/**
 * What a replica finds on its disk at a start: the stored state, and the result of replaying the
 * log.
 *
 * @param epoch the epoch that the log is in
 * @param stable the highest stable checkpoint that the log names
 * @param protocolRecords the protocol's own records, in the order in which they were logged
 */
public record ReplayedLog(
    StoredState state,
    Log log,
    long epoch,
    SlotIndex slotIndex,
    Optional<CheckpointId> stable,
    List<Bytes> protocolRecords,
    List<Complaint> complaints,
    List<AbortMessage> aborts) {
  /**
   * Opens and replays the log. The log may still be in an earlier epoch than the cluster, which
   * {@link #moveToCurrentEpoch} corrects.
   */
  public static ReplayedLog read(StoredState state, Disk disk, Log.Settings settings)
      throws IOException {
    LogRecords.Replay replay = new LogRecords.Replay(state.checkpoint());
    return of(state, Log.open(disk, settings, replay), replay);
  }

  /**
   * Moves the log into the current epoch, unless it is already there, and returns the result. The
   * move is atomic: after a crash, the log is wholly in one epoch or the other.
   */
  public ReplayedLog moveToCurrentEpoch(EpochChain epochs, ReplicaId self, Protocol.Factory factory)
      throws IOException {
    if (epoch == epochs.number()) {
      return this;
    }
    if (epoch > epochs.number()) {
      throw new FatalException(
          "the log is in epoch %s, but the folder knows only epoch %s. Copy %s and %s/ from another member's"
              .formatted(epoch, epochs.number(), ClusterFile.NAME, EpochFolder.NAME));
    }
    List<byte[]> records =
        LogRecords.ofEpoch(epochs.current(), inheritedRecords(epochs, self, factory));
    LogRecords.Replay replay = new LogRecords.Replay(state.checkpoint());
    long address = log.end();
    for (byte[] record : records) {
      replay.record(address, record);
      address += Log.storedSize(record);
    }
    // One append stays within one log segment, so these records are later dropped together.
    log.append(records);
    log.sync();
    return of(state, log, replay);
  }

  /**
   * Returns whether the history continues from the stored state. If it does not, the state was
   * lost, only partly fetched or left behind by a change of epoch, and it must be fetched from
   * peers.
   */
  public boolean hasState() {
    return !state.isPartial()
        && slotIndex.passesThrough(state.checkpoint().slot(), state.checkpoint().history());
  }

  private List<Encodable> inheritedRecords(
      EpochChain epochs, ReplicaId self, Protocol.Factory factory) {
    if (protocolRecords.isEmpty()) {
      return List.of();
    }
    if (epoch < epochs.first().epoch()) {
      throw new FatalException(
          "the log is in epoch %s, but the folder knows none before epoch %s. Copy %s/ from another member's"
              .formatted(epoch, epochs.first().epoch(), EpochFolder.NAME));
    }
    return factory.inherit(self, epochs.configAt(epoch), protocolRecords, epochs.current());
  }

  private static ReplayedLog of(StoredState state, Log log, LogRecords.Replay replay) {
    return new ReplayedLog(
        state,
        log,
        replay.epoch,
        replay.slotIndex,
        replay.stable,
        replay.protocolRecords,
        replay.complaints,
        replay.aborts);
  }
}
