package dev.tagma.internal.usig;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.usig.daemon.Answer;
import dev.tagma.internal.usig.daemon.Placement;
import dev.tagma.internal.usig.daemon.Refusal;
import dev.tagma.internal.usig.daemon.Request;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * A way to a counter's process that outlasts its connections. While the counter is away a request
 * waits, and is then sent again. Thread-safe: callers take turns.
 */
final class CounterLine {
  private static final long START_MILLIS = 30_000;
  private static final long RETRY_NANOS = 50_000_000;

  /** What a counter said of itself, and whether it runs as a user that this process cannot harm. */
  record Greeting(long value, int placement, boolean otherUsers) {
    boolean says(int bit) {
      return (placement & bit) != 0;
    }
  }

  private interface Exchange<T> {
    T on(CounterConnection connection) throws IOException;
  }

  private final Path socket;
  private final byte[] token;
  private final Bytes identity;
  private final Warnings warnings;
  private final ReentrantLock turn = new ReentrantLock(true);
  private volatile @Nullable CounterConnection connection;
  private volatile boolean closed;
  private volatile boolean away;
  private volatile Greeting latest = new Greeting(0, Placement.EMULATED, false);

  CounterLine(Path socket, byte[] token, Bytes identity, Warnings warnings) {
    this.socket = socket;
    this.token = token.clone();
    this.identity = identity;
    this.warnings = warnings;
  }

  /** Waits only a while, for a counter that is still starting. */
  Greeting greet() {
    return persist(START_MILLIS, this::greet);
  }

  Greeting latestGreeting() {
    return latest;
  }

  /** Returns whether a request has failed, and is still being repeated. */
  boolean isAway() {
    return away;
  }

  byte[] ask(Request request) {
    return persist(Long.MAX_VALUE, open -> done(open.ask(request)).body());
  }

  void close() {
    closed = true;
    disconnect();
  }

  private <T> T persist(long patienceMillis, Exchange<T> exchange) {
    long begun = Clock.SYSTEM.elapsedMillis();
    turn.lock();
    try {
      for (boolean again = false; !closed; again = true) {
        try {
          T result = exchange.on(connect());
          if (again) {
            away = false;
            LoggerFactory.getLogger(RemoteUsig.class).info("{} answers", this);
          }
          return result;
        } catch (IOException e) {
          disconnect();
          away = true;
          pause(Text.reason(e), Clock.SYSTEM.elapsedMillis() - begun > patienceMillis);
        } catch (Refusal e) {
          disconnect();
          throw e;
        }
      }
      disconnect();
      throw new RemoteUsig.Closed();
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
    CounterConnection open = connection;
    if (open == null) {
      open = new CounterConnection();
      connection = open;
      open.connect(socket);
      greet(open);
    }
    return open;
  }

  private Greeting greet(CounterConnection open) throws IOException {
    Answer answer = done(open.greet(token));
    Bytes body = Bytes.of(answer.body());
    if (body.isEmpty() || !body.slice(1, body.size()).equals(identity)) {
      throw new Refusal(
          this + " is not the one that " + ClusterFile.NAME + " lists for this replica");
    }
    latest = new Greeting(answer.value(), body.byteAt(0), open.isOtherUsers());
    return latest;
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
    try (CounterConnection open = connection) {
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
