package dev.tagma.internal.usig;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.usig.daemon.Answer;
import dev.tagma.internal.usig.daemon.Refusal;
import dev.tagma.internal.usig.daemon.Request;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
import dev.tagma.internal.yaml.TextFile;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * A counter in another process: a daemon, or a TPM's driver. While that is away, calls wait for it
 * and then ask again. In the HMAC form so do checks, since only the daemon has the key, and to
 * guess "invalid" would be to blame a correct peer.
 */
public final class RemoteUsig implements Usig, Closeable {
  private static final long START_MILLIS = 30_000;
  private static final long RETRY_NANOS = 50_000_000;
  private static final Path HYPERVISOR = Path.of("/sys/hypervisor/type");

  /** Ends a call that was waiting when this was closed. */
  public static final class Closed extends IllegalStateException {}

  private final ReplicaId self;
  private final UsigPin pin;
  private final Path socket;
  private final byte[] token;
  private final UiChecker checker;
  private final Warnings warnings = new Warnings(RemoteUsig.class, Clock.SYSTEM);

  /** A vchan carries one connection, so callers take turns. */
  private final ReentrantLock turn = new ReentrantLock(true);

  private volatile @Nullable CounterConnection connection;
  private volatile boolean closed;
  private volatile boolean protects;
  private volatile long counter;

  private RemoteUsig(Cluster cluster, ReplicaId self, Path socket, byte[] token) {
    this.self = self;
    this.socket = socket;
    this.token = token.clone();
    pin = cluster.member(self).usig();
    checker = new UiChecker(cluster, Ed25519Signatures.fastest(), (name, value, subject, proof) -> {
      Request request = new Request(Request.Kind.VERIFY, value, subject, name, proof);
      return ask(request, Long.MAX_VALUE).body()[0] == 1;
    });
  }

  /** Connects, and waits a while for a counter that is still starting. */
  public static RemoteUsig open(Cluster cluster, ReplicaId self, Path socket, byte[] token) {
    RemoteUsig usig = new RemoteUsig(cluster, self, socket, token);
    usig.ask(Request.hello(new byte[Request.FIELD_BYTES], token), START_MILLIS);
    return usig;
  }

  /** Returns whether the counter is out of reach of whoever controls this process. */
  public boolean protects() {
    return protects;
  }

  @Override
  public long counter() {
    return counter;
  }

  @Override
  public Ui createUi(long value, Digest message) {
    Answer answer = ask(Request.create(value, checker.subject(self, message)), Long.MAX_VALUE);
    counter = value;
    return new Ui(value, Bytes.of(answer.body()));
  }

  @Override
  public boolean verifyUi(ReplicaId creator, Ui ui, Digest message) {
    return checker.verify(creator, ui, message);
  }

  /** Ends the calls that wait, and all later ones, with a {@link Closed}. */
  @Override
  public void close() {
    closed = true;
    disconnect();
  }

  private Answer ask(Request request, long patienceMillis) {
    long begun = Clock.SYSTEM.elapsedMillis();
    turn.lock();
    try {
      for (boolean again = false; !closed; again = true) {
        try {
          Answer answer = done(connect().ask(request));
          if (again) {
            LoggerFactory.getLogger(RemoteUsig.class).info("{} answers", this);
          }
          return answer;
        } catch (IOException e) {
          disconnect();
          pause(Text.reason(e), Clock.SYSTEM.elapsedMillis() - begun > patienceMillis);
        } catch (Refusal e) {
          disconnect();
          throw e;
        }
      }
      disconnect();
      throw new Closed();
    } finally {
      turn.unlock();
    }
  }

  private void pause(String reason, boolean tooLate) {
    if (tooLate) {
      throw new Refusal(this + " does not answer: " + reason
          + ". Start it with 'tagma usig', or correct usig.socket in replica.yaml");
    }
    if (!closed) {
      warnings.warn("waiting for " + this + ": " + reason);
      LockSupport.parkNanos(RETRY_NANOS);
    }
  }

  private CounterConnection connect() throws IOException {
    CounterConnection current = connection;
    if (current != null) {
      return current;
    }
    current = new CounterConnection(socket);
    connection = current;
    Answer greeting = done(current.greet(token));
    Bytes body = Bytes.of(greeting.body());
    if (body.isEmpty() || !body.slice(1, body.size()).equals(pin.key())) {
      throw new Refusal(this + " is not the one that " + ClusterFile.NAME + " lists for " + self);
    }
    counter = greeting.value();
    protects = switch (pin.backend()) {
      case NONSECURE -> false;
      case DAEMON -> current.isOtherUsers();
      case XEN -> Files.exists(HYPERVISOR) && TextFile.read(HYPERVISOR).strip().equals("xen");
      case TPM12, TPM2 -> body.byteAt(0) == 0;
    };
    return current;
  }

  private Answer done(Answer answer) throws IOException {
    if (answer.status() == Answer.Status.DONE) {
      return answer;
    }
    String reason = Text.printable(new String(answer.body(), UTF_8));
    if (answer.status() == Answer.Status.LATER) {
      throw new IOException(reason);
    }
    throw new Refusal(this + " refuses: " + reason);
  }

  private void disconnect() {
    try (CounterConnection current = connection) {
      connection = null;
    } catch (IOException e) {
      warnings.warn("the connection to " + this + " did not close: " + Text.reason(e));
    }
  }

  @Override
  public String toString() {
    return "the trusted counter at " + socket;
  }
}
