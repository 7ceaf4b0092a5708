package dev.tagma.internal.client;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.net.LoopLease;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.security.SecureRandom;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * A client's transport, on one thread, which follows the cluster from epoch to epoch. It records
 * each in the client's folder if it may write there.
 */
public final class Follower implements AutoCloseable {
  private final ClientFolder folder;
  private final Transport transport;

  private volatile Epochs epochs;
  private Keyring keyring;
  private TlsKey tls;
  private @Nullable EpochReceiver receiver;

  /** Makes one that has not dialled yet. */
  public Follower(ClientFolder folder) {
    this.folder = folder;
    epochs = folder.epochs();
    KeyFolder keys = folder.keys(epochs.current());
    keyring = keys.keyring(epochs.current(), folder.id());
    tls = keys.tls(epochs.current(), folder.id());
    transport = new Transport(epochs, folder.id(), tls, LoopLease.shared(), this::follow);
  }

  public Transport transport() {
    return transport;
  }

  /** Returns the epochs as far as it knows them. Thread-safe. */
  public Epochs epochs() {
    return epochs;
  }

  /** Dials, for a new core that it runs on its thread. */
  public ClientCore start() {
    ClientCore core =
        new ClientCore(keyring, folder.id(), Clock.SYSTEM, new SecureRandom()::nextLong);
    transport.repeat(ClientCore.TICK_MILLIS, core::tick);
    dial(core);
    return core;
  }

  void dial(EpochReceiver to) {
    receiver = to;
    transport.dial(to);
  }

  @Override
  public void close() {
    transport.close();
  }

  private void follow(Epochs later) {
    if (later.number() <= epochs.number()) {
      return;
    }
    EpochReceiver to = requireNonNull(receiver);
    record(later);
    epochs = later;
    try {
      takeKeys(later.current());
    } catch (ConfigException e) {
      transport.enter(later, tls);
      to.excluded(String.valueOf(e.getMessage()));
      return;
    }
    transport.enter(later, tls);
    to.entered(keyring);
    transport.dial(to);
  }

  private void takeKeys(Cluster cluster) {
    PublicKeys pinned = cluster.keysOf(folder.id());
    ConfigException.require(pinned != null, folder.id() + " has been revoked");
    if (Objects.equals(pinned, keyring.cluster().keysOf(folder.id()))) {
      keyring = keyring.in(cluster);
    } else {
      KeyFolder keys = folder.keys(cluster);
      ConfigException.require(
          keys.areOf(cluster, folder.id()),
          folder.id() + " has been given other keys than those in " + folder.path());
      keyring = keys.keyring(cluster, folder.id());
      tls = keys.tls(cluster, folder.id());
    }
  }

  private void record(Epochs later) {
    if (!Files.isWritable(folder.path())) {
      return;
    }
    try {
      // Only an admin gives handovers to others.
      if (later.current().isAdmin(folder.id())) {
        EpochFolder.extend(folder.path(), later);
      } else {
        EpochFolder.advance(folder.path(), later);
      }
    } catch (IOException | ConfigException | MalformedException e) {
      LoggerFactory.getLogger(Follower.class)
          .debug("epoch {} is not recorded in {}", later.number(), folder.path(), e);
    }
  }
}
