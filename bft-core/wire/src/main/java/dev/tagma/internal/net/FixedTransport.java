package dev.tagma.internal.net;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.util.FileLimit;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/**
 * One process's connections in a system that has no epochs: clients dial servers, and a file lists
 * the keys of both.
 */
public final class FixedTransport implements AutoCloseable {
  /**
   * What both ends of a connection must have in common.
   *
   * @param file the name of the file that says so, for errors
   * @param protocol what they speak, and {@code version} which version of it
   * @param settings a hash of the system's identity, and of all that its members must agree on
   * @param keys everyone's TLS key, as {@link TlsKey#pin} gives it
   */
  public record Terms(
      String file, String protocol, int version, Digest settings, Map<Principal, Digest> keys) {}

  private final Terms terms;
  private final Principal self;
  private final Switchboard board;
  private final Switchboard.Circle circle;

  /**
   * Makes one that neither listens nor dials yet. It has one thread, so no two of its calls
   * overlap.
   */
  public FixedTransport(Terms terms, Principal self, TlsKey key) {
    this.terms = terms;
    this.self = self;
    LoopLease lease = LoopLease.own(1);
    board = new Switchboard(lease, FileLimit.PROCESS);
    try {
      circle = board.newCircle(new Roster(terms.file(), terms.keys()), self, key);
    } catch (RuntimeException e) {
      lease.release();
      throw e;
    }
  }

  /**
   * Accepts connections.
   *
   * @throws IOException if the address cannot be used
   */
  public void listen(Address address, Receiver receiver) throws IOException {
    board.listen(address, context(receiver), List::of);
  }

  /** Keeps a connection to a server, and tells {@code unreachable} why whenever there is none. */
  public void dial(
      ServerId server, Address address, Receiver receiver, Consumer<String> unreachable) {
    board.dial(server, address, context(receiver), unreachable);
  }

  /** Runs a task on the transport's thread, and returns false if it has closed. */
  public boolean post(Runnable task) {
    return board.post(task);
  }

  /** Runs a task on that thread, again and again, until the transport closes. */
  public void repeat(long periodMillis, Runnable task) {
    board.repeat(periodMillis, task);
  }

  /** Closes every connection and the port, and waits until that is done. */
  @Override
  public void close() {
    board.close(() -> circle);
  }

  private Connection.Context context(Receiver receiver) {
    return new Connection.Context(self, circle, receiver, Greetings::new, board::isClosed);
  }

  private final class Greetings implements Preamble {
    @Override
    public byte[] greeting() {
      return Greeting.opening(terms.protocol(), terms.version())
          .value(terms.settings())
          .toArray();
    }

    @Override
    public boolean take(byte[] message, Line line) {
      Decoder in = new Decoder(message);
      Greeting.checkOpening(in, terms.protocol(), terms.version());
      MalformedException.require(
          Digest.read(in).equals(terms.settings()), "its " + terms.file() + " has other settings");
      return true;
    }
  }
}
