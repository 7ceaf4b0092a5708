package dev.tagma.internal.client;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.net.io.EventLoopLease;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.nio.file.Files;
import java.security.SecureRandom;
import java.util.Objects;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * A client's transport, which follows the cluster from epoch to epoch and runs on one thread. At
 * each new epoch it reconnects, with the client's keys for that epoch. It also records the epoch in
 * the client's folder, if the folder is writable.
 */
public final class EpochTrackingTransport implements AutoCloseable {
  private final ClientFolder folder;
  private final Transport transport;

  private volatile EpochChain epochs;
  private Keyring keyring;
  private TlsKey tls;
  private @Nullable EpochReceiver receiver;

  /** Creates a transport that has not connected to any replica yet. */
  public EpochTrackingTransport(ClientFolder folder) {
    this(folder, EventLoopLease::shared);
  }

  /** Creates such a transport on the one event loop of a lease. */
  public EpochTrackingTransport(ClientFolder folder, Supplier<EventLoopLease> lease) {
    this.folder = folder;
    epochs = folder.epochs();
    KeyFolder keys = folder.keys(epochs.current());
    keyring = keys.keyring(epochs.current(), folder.id());
    tls = keys.tls(epochs.current(), folder.id());
    transport = new Transport(epochs, folder.id(), tls, lease.get(), this::onLaterEpochs);
  }

  public Transport transport() {
    return transport;
  }

  /** Returns the chain of epochs, up to the latest that this client knows. Thread-safe. */
  public EpochChain epochs() {
    return epochs;
  }

  /**
   * Creates a {@link ClientCore} that runs on the transport's thread, and starts connecting to the
   * replicas.
   */
  public ClientCore start() {
    ClientCore core =
        new ClientCore(keyring, folder.id(), Clock.SYSTEM, new SecureRandom()::nextLong);
    transport.repeat(ClientCore.TICK_MILLIS, core::tick);
    dial(core);
    return core;
  }

  void dial(EpochReceiver newReceiver) {
    receiver = newReceiver;
    transport.dial(newReceiver);
  }

  @Override
  public void close() {
    transport.close();
  }

  private void onLaterEpochs(EpochChain later) {
    if (later.number() <= epochs.number()) {
      return;
    }
    EpochReceiver currentReceiver = requireNonNull(receiver);
    saveToFolder(later);
    epochs = later;
    try {
      loadKeysFor(later.current());
    } catch (ConfigException e) {
      transport.enterEpoch(later, tls);
      currentReceiver.excluded(String.valueOf(e.getMessage()));
      return;
    }
    transport.enterEpoch(later, tls);
    currentReceiver.epochEntered(keyring);
    transport.dial(currentReceiver);
  }

  /**
   * Switches to this client's keys for a new epoch.
   *
   * @throws ConfigException if the client has been revoked, or its folder lacks the keys that the
   *     epoch names
   */
  private void loadKeysFor(ClusterConfig cluster) {
    PublicKeys pinned = cluster.keysOf(folder.id());
    ConfigException.require(pinned != null, folder.id() + " has been revoked");
    if (Objects.equals(pinned, keyring.cluster().keysOf(folder.id()))) {
      keyring = keyring.forEpoch(cluster);
    } else {
      KeyFolder keys = folder.keys(cluster);
      ConfigException.require(
          keys.belongsTo(cluster, folder.id()),
          folder.id() + " has been given other keys than those in " + folder.path());
      keyring = keys.keyring(cluster, folder.id());
      tls = keys.tls(cluster, folder.id());
    }
  }

  private void saveToFolder(EpochChain later) {
    if (!Files.isWritable(folder.path())) {
      return;
    }
    try {
      // Only an admin passes epoch certificates on to others, so only an admin stores them. Any
      // other client just updates its cluster.yaml.
      if (later.current().isAdmin(folder.id())) {
        EpochFolder.extend(folder.path(), later);
      } else {
        EpochFolder.advanceClusterFile(folder.path(), later);
      }
    } catch (IOException | ConfigException | MalformedException e) {
      LoggerFactory.getLogger(EpochTrackingTransport.class)
          .debug("epoch {} is not recorded in {}", later.number(), folder.path(), e);
    }
  }
}
