package dev.tagma.internal.execution.reconfig;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.SystemKeys;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.StateDamageException;
import java.util.Optional;
import java.util.function.Function;

/**
 * The grants in the replicated state that approved backups and recoveries leave behind.
 *
 * <p>Both are carried out by messages that are not ordered. A replica checks those against a stored
 * checkpoint, which is stable, so no approval that is later rolled back can have let them through.
 */
public final class Grants {
  /** A granted backup may be of any checkpoint that is taken within this time of its start. */
  public static final long BACKUP_MILLIS = 15 * 60_000;

  /**
   * The least agreed time between two checkpoints that one client causes for a backup. Checkpoints
   * at every slot would slow the cluster down.
   */
  public static final long CHECKPOINT_GAP_MILLIS = 1_000;

  /** A granted recovery must begin within this time. */
  public static final long RECOVERY_MILLIS = 24 * 3_600_000;

  /**
   * One replica's recovery.
   *
   * @param signingKey the key that the recovery replaces, so that the grant is good for only one
   * @param until the agreed time at which the grant ends
   */
  private record Recovery(Bytes signingKey, long until) implements Encodable {
    static Recovery decode(Bytes stored) {
      return StateDamageException.decode(
          "a grant", stored, in -> new Recovery(in.raw(PublicKeys.SIGNING_BYTES), in.number()));
    }

    @Override
    public void writeTo(Encoder out) {
      out.raw(signingKey).number(until);
    }
  }

  /**
   * One client's backup.
   *
   * @param until the agreed time at which an admin's grant ends
   * @param checkpointAt when the client last caused a checkpoint, or 0 if the backup has not begun
   */
  private record Backup(long until, long checkpointAt) implements Encodable {
    static Backup decode(Bytes stored) {
      return StateDamageException.decode(
          "a grant", stored, in -> new Backup(in.number(), in.number()));
    }

    @Override
    public void writeTo(Encoder out) {
      out.number(until).number(checkpointAt);
    }
  }

  /** How a request to begin a backup ends. */
  enum BackupStart {
    BEGUN,
    NOT_APPROVED,
    TOO_SOON
  }

  private final ClusterConfig cluster;
  private final LayeredState state;

  Grants(ClusterConfig cluster, LayeredState state) {
    this.cluster = cluster;
    this.state = state;
  }

  /** Returns whether a client may fetch the checkpoint whose entries {@code checkpoint} returns. */
  public static boolean mayFetch(
      ClusterConfig cluster, ClientId client, Function<Bytes, Optional<Bytes>> checkpoint) {
    if (cluster.decidesAlone(client) || cluster.hasRole(client, Caller.Role.BACKUP)) {
      return true;
    }
    return checkpoint
        .apply(backupKey(client))
        .map(Backup::decode)
        .filter(backup -> backup.checkpointAt > 0
            && StateDamageException.decode(
                    "its time",
                    checkpoint.apply(SystemKeys.TIME).orElse(Bytes.EMPTY),
                    Decoder::number)
                < backup.until)
        .isPresent();
  }

  /** Returns whether a checkpoint holds a grant for a replica's recovery at the given time. */
  public static boolean mayRecover(
      ClusterConfig cluster,
      ReplicaId replica,
      long time,
      Function<Bytes, Optional<Bytes>> checkpoint) {
    PublicKeys keys = cluster.keysOf(replica);
    return keys != null
        && checkpoint
            .apply(recoveryKey(replica))
            .map(Recovery::decode)
            .filter(grant -> grant.signingKey.equals(keys.signing()) && time < grant.until)
            .isPresent();
  }

  /** Lets an admin begin one backup before the given agreed time. */
  void grantBackup(ClientId admin, long until) {
    state.put(backupKey(admin), Bytes.of(new Backup(until, 0).encode()));
  }

  void grantRecovery(ReplicaId replica, long time) {
    state.put(
        recoveryKey(replica),
        Bytes.of(new Recovery(cluster.member(replica).keys().signing(), time + RECOVERY_MILLIS)
            .encode()));
  }

  /**
   * Begins the backup of a client that does not decide alone. A backup that has failed may be begun
   * again, but that does not extend the grant.
   */
  BackupStart beginBackup(ClientId client, long time) {
    Backup backup = Optional.ofNullable(state.get(backupKey(client)))
        .map(Backup::decode)
        .orElse(new Backup(0, 0));
    if (time >= backup.until && !cluster.hasRole(client, Caller.Role.BACKUP)) {
      return BackupStart.NOT_APPROVED;
    }
    if (time < backup.checkpointAt + CHECKPOINT_GAP_MILLIS && backup.checkpointAt > 0) {
      return BackupStart.TOO_SOON;
    }
    long until = backup.checkpointAt == 0 ? time + BACKUP_MILLIS : backup.until;
    state.put(backupKey(client), Bytes.of(new Backup(until, Math.max(1, time)).encode()));
    return BackupStart.BEGUN;
  }

  void endBackup(ClientId client) {
    deleteIfPresent(backupKey(client));
  }

  void removeAll() {
    cluster.clientsByName().stream()
        .map(ClusterConfig.Client::id)
        .filter(cluster::isAdminOrBackup)
        .forEach(this::endBackup);
    cluster.replicas().forEach(replica -> deleteIfPresent(recoveryKey(replica)));
  }

  private void deleteIfPresent(Bytes key) {
    if (state.get(key) != null) {
      state.delete(key);
    }
  }

  private static Bytes backupKey(ClientId client) {
    return Keyspace.SYSTEM.key("grant/backup/" + client.name());
  }

  private static Bytes recoveryKey(ReplicaId replica) {
    return Keyspace.SYSTEM.key("grant/recovery/" + replica.index());
  }
}
