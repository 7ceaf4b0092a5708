package dev.tagma.internal.usig;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.usig.daemon.CounterAnswer;
import dev.tagma.internal.usig.daemon.CounterRefusedException;
import dev.tagma.internal.usig.daemon.CounterRequest;
import dev.tagma.internal.usig.daemon.PlacementFlags;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * A client of a trusted counter's process that reconnects after failures. While the counter is
 * unreachable, a request waits and is sent again. Thread-safe: one request runs at a time, in order
 * of arrival.
 */
final class ReconnectingCounterClient {
  private static final long START_TIMEOUT_MILLIS = 30_000;
  private static final long RETRY_PAUSE_NANOS = 50_000_000;

  /**
   * What a HELLO request has revealed about the counter.
   *
   * @param value the last counter value that was certified
   * @param placement the counter's {@link PlacementFlags} flags
   * @param isolatedByUser whether this process runs neither as root nor as the counter's user, and
   *     so cannot tamper with the counter
   */
  record HelloResult(long value, int placement, boolean isolatedByUser) {
    boolean hasFlag(int flag) {
      return (placement & flag) != 0;
    }
  }

  private interface Exchange<T> {
    T run(CounterConnection connection) throws IOException;
  }

  private final Path socket;
  private final byte[] token;
  /**
   * The counter's public identity according to the configuration. A counter that reports another
   * identity is refused.
   */
  private final Bytes identity;

  private final RateLimitedLogger warnings;
  private final ReentrantLock requestLock = new ReentrantLock(true);
  private volatile @Nullable CounterConnection connection;
  private volatile boolean closed;
  private volatile boolean unreachable;
  private volatile HelloResult latestHello = new HelloResult(0, PlacementFlags.EMULATED, false);

  ReconnectingCounterClient(Path socket, byte[] token, Bytes identity, RateLimitedLogger warnings) {
    this.socket = socket;
    this.token = token.clone();
    this.identity = identity;
    this.warnings = warnings;
  }

  /**
   * Sends a HELLO request, and returns the result. Unlike other requests, it is retried only for
   * {@link #START_TIMEOUT_MILLIS}, which gives a counter that is starting the time to come up.
   */
  HelloResult sendHello() {
    return runWithRetries(START_TIMEOUT_MILLIS, this::sendHello);
  }

  /**
   * Returns the result of the latest HELLO request. Before the first one, the result describes a
   * counter that gives no protection.
   */
  HelloResult latestHello() {
    return latestHello;
  }

  /** Returns whether an attempt at a request has failed, and none has succeeded since. */
  boolean isUnreachable() {
    return unreachable;
  }

  /**
   * Sends a request, and returns the body of its answer. The request is retried without a time
   * limit, until the counter answers or refuses it, or this client is closed.
   */
  byte[] send(CounterRequest request) {
    return runWithRetries(
        Long.MAX_VALUE, open -> requireDone(open.send(request)).body());
  }

  void close() {
    closed = true;
    disconnect();
  }

  private <T> T runWithRetries(long timeoutMillis, Exchange<T> exchange) {
    long begun = Clock.SYSTEM.elapsedMillis();
    requestLock.lock();
    try {
      while (!closed) {
        try {
          T result = exchange.run(connect());
          if (unreachable) {
            unreachable = false;
            LoggerFactory.getLogger(RemoteUsig.class).info("{} answers", this);
          }
          return result;
        } catch (IOException e) {
          disconnect();
          unreachable = true;
          pauseOrGiveUp(Text.reason(e), Clock.SYSTEM.elapsedMillis() - begun > timeoutMillis);
        } catch (CounterRefusedException e) {
          disconnect();
          throw e;
        }
      }
      disconnect();
      throw new RemoteUsig.ClosedException();
    } finally {
      requestLock.unlock();
    }
  }

  private void pauseOrGiveUp(String reason, boolean timedOut) {
    if (timedOut) {
      throw new CounterRefusedException(this + " does not answer: " + reason
          + ". Start it with 'tagma usig', or correct usig.socket in replica.yaml");
    }
    if (!closed) {
      warnings.warn("waiting for " + this + ": " + reason);
      LockSupport.parkNanos(RETRY_PAUSE_NANOS);
    }
  }

  /**
   * Returns the current connection. If there is none, opens one and authenticates with a HELLO
   * request.
   */
  private CounterConnection connect() throws IOException {
    CounterConnection open = connection;
    if (open == null) {
      open = new CounterConnection();
      connection = open;
      open.connect(socket);
      sendHello(open);
    }
    return open;
  }

  private HelloResult sendHello(CounterConnection open) throws IOException {
    CounterAnswer answer = requireDone(open.sendHello(token));
    Bytes body = Bytes.of(answer.body());
    if (body.isEmpty() || !body.slice(1, body.size()).equals(identity)) {
      throw new CounterRefusedException(
          this + " is not the one that " + ClusterFile.NAME + " lists for this replica");
    }
    latestHello = new HelloResult(answer.value(), body.byteAt(0), open.isIsolatedByUser());
    return latestHello;
  }

  /**
   * Returns the answer if its request succeeded. A temporary failure is thrown as an
   * {@link IOException}, so that the request is retried.
   */
  private CounterAnswer requireDone(CounterAnswer answer) throws IOException {
    if (answer.status() == CounterAnswer.Status.DONE) {
      return answer;
    }
    String reason = Text.printable(new String(answer.body(), UTF_8));
    if (answer.status() == CounterAnswer.Status.RETRY_LATER) {
      throw new IOException(reason);
    }
    throw new CounterRefusedException(this + " refuses: " + reason);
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
