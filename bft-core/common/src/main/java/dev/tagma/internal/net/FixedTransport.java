package dev.tagma.internal.net;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.net.io.EventLoopLease;
import dev.tagma.internal.net.tls.PeerDirectory;
import dev.tagma.internal.process.FileLimit;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/**
 * One process's connections in a system without epochs, such as a block store or an archive.
 * Clients dial servers, and one file lists the TLS keys of both.
 */
public final class FixedTransport implements AutoCloseable {
  /**
   * The configuration that both ends of a connection must share.
   *
   * @param file the name of the file that holds this configuration, for error messages
   * @param protocol the name of the protocol that both ends speak
   * @param version the version of that protocol
   * @param settings a hash of the system's identity, and of every setting that its members must
   *     agree on
   * @param keys the pin of each principal's TLS key, as {@link TlsKey#pin} returns it
   */
  public record SharedConfig(
      String file, String protocol, int version, Digest settings, Map<Principal, Digest> keys) {}

  private final SharedConfig config;
  private final Principal self;
  private final ConnectionManager manager;
  private final ConnectionManager.ConnectionGroup group;

  /**
   * Creates a transport that neither listens nor dials yet. It has one thread, so its callbacks and
   * tasks never overlap.
   */
  public FixedTransport(SharedConfig config, Principal self, TlsKey key) {
    this.config = config;
    this.self = self;
    EventLoopLease lease = EventLoopLease.exclusive(1);
    manager = new ConnectionManager(lease, FileLimit.PROCESS);
    try {
      group = manager.newGroup(new PeerDirectory(config.file(), config.keys()), self, key);
    } catch (RuntimeException e) {
      lease.release();
      throw e;
    }
  }

  /**
   * Starts accepting connections at an address.
   *
   * @throws IOException if the address cannot be used
   */
  public void listen(Address address, Receiver receiver) throws IOException {
    manager.listen(address, context(receiver), List::of);
  }

  /**
   * Keeps a connection to a server, dialling again whenever it fails or ends. Each time,
   * {@code unreachable} is called with the reason.
   */
  public void dial(
      ServerId server, Address address, Receiver receiver, Consumer<String> unreachable) {
    manager.dial(server, address, context(receiver), unreachable);
  }

  /** Schedules a task on the transport's thread, or returns false if the transport has closed. */
  public boolean post(Runnable task) {
    return manager.post(task);
  }

  /** Runs a task periodically on the transport's thread, until the transport closes. */
  public void repeat(long periodMillis, Runnable task) {
    manager.repeat(periodMillis, task);
  }

  /** Closes every connection and the port, and waits until that is done. */
  @Override
  public void close() {
    manager.close(() -> group);
  }

  private PeerConnection.Context context(Receiver receiver) {
    return new PeerConnection.Context(
        self, group, receiver, SettingsHandshake::new, manager::isClosed);
  }

  /**
   * The peer handshake in which both ends check that they have the same protocol, version and
   * settings.
   */
  private final class SettingsHandshake implements PeerHandshake {
    @Override
    public byte[] hello() {
      return Hello.header(config.protocol(), config.version())
          .value(config.settings())
          .toArray();
    }

    @Override
    public boolean onMessage(byte[] message, Control connection) {
      Decoder in = new Decoder(message);
      Hello.checkHeader(in, config.protocol(), config.version());
      MalformedException.require(
          Digest.read(in).equals(config.settings()),
          "its " + config.file() + " has other settings");
      return true;
    }
  }
}
