package dev.tagma.internal.gateway;

import dev.tagma.Bytes;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.gateway.host.PeerIdentity;
import dev.tagma.internal.gateway.host.PeerLookup;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import io.netty.channel.Channel;
import io.netty.util.AttributeKey;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * Applies an {@link AccessPolicy} to each new connection of a gateway. Nothing is read from a
 * connection until its peer has been identified. The connection is then either admitted at once, or
 * becomes a {@link PendingConnection}.
 *
 * <p>Pending connections have limits of their own, so they use up neither the connection limit nor
 * the memory of admitted connections. This class runs on the listener's thread.
 */
final class AccessControl implements AutoCloseable {
  /**
   * For this long after a wrong password or the eviction of a pending connection, the user of each
   * new local connection is looked up, so that limits apply to each user separately.
   */
  private static final long FORCED_LOOKUP_MILLIS = 60_000;

  private static final AttributeKey<Long> UNREAD_SINCE = AttributeKey.valueOf("tagma-unread-since");

  private final RateLimitedLogger warnings =
      new RateLimitedLogger(AccessControl.class, Clock.SYSTEM);
  private final PasswordGuessLimiter guesses = new PasswordGuessLimiter(Clock.SYSTEM);
  private final AccessPolicy access;
  private final PendingLimits limits;
  private final PeerLookup lookup;
  private final Consumer<PendingConnection> onPending;
  private final Consumer<Channel> onAdmitted;

  /**
   * The pending connections, grouped by {@link PeerIdentity#source} and oldest first within a
   * group. Each has the timer that closes it when its time is up.
   */
  private final Map<String, Map<PendingConnection, Future<?>>> pending = new HashMap<>();

  /** How many connections are waiting for the lookup of their user. */
  private int lookupCount;

  private int pendingCount;
  private int admittedCount;
  private long forceLookupsUntil = Long.MIN_VALUE;

  /**
   * The limits on connections that are not admitted yet.
   *
   * @param connections how many connections may be pending. The same number again may be waiting
   *     for the lookup of their user
   * @param millis how long a connection may take from being accepted to being admitted, including
   *     the lookup
   */
  record PendingLimits(int connections, long millis) {
    private static final int MAX_CONNECTIONS = 1_024;
    private static final long HEAP_BYTES_PER_CONNECTION = 512 << 10;

    static PendingLimits ofThisJvm() {
      return new PendingLimits(
          (int) Math.min(
              MAX_CONNECTIONS, Runtime.getRuntime().maxMemory() / HEAP_BYTES_PER_CONNECTION),
          10_000);
    }
  }

  AccessControl(
      AccessPolicy access,
      PendingLimits limits,
      Path socketTable,
      Consumer<PendingConnection> onPending,
      Consumer<Channel> onAdmitted) {
    this.access = access;
    this.limits = limits;
    this.onPending = onPending;
    this.onAdmitted = onAdmitted;
    lookup = new PeerLookup(socketTable);
    if (!access.acceptsCredentials() && access.networks().isEmpty()) {
      try {
        lookup.check();
      } catch (IOException e) {
        throw new ConfigException(
            "this system does not tell which user makes a connection (" + Text.reason(e)
                + "), so nobody could be admitted. Give a password for Redis, client certificates"
                + " for NBD, or client addresses for NFS; --help tells how",
            e);
      }
    }
  }

  AccessPolicy access() {
    return access;
  }

  /** Implements {@link GatewayListener#unreadSince}. */
  static Optional<Long> unreadSince(Channel channel) {
    return Optional.ofNullable(channel.attr(UNREAD_SINCE).get());
  }

  /**
   * Returns whether so many connections are waiting for the lookup that new connections must stay
   * in the kernel's backlog. Closing some connections instead could hit any user, because their
   * users are not known yet.
   */
  boolean isFull() {
    return lookupCount >= limits.connections();
  }

  /**
   * Takes a new connection, and looks up its user if that is needed.
   *
   * @param onFullnessChanged is run when the result of {@link #isFull} may have changed
   */
  @SuppressWarnings("FutureReturnValueIgnored") // A failure to close needs no handling.
  void accept(Channel channel, Runnable onFullnessChanged) {
    long accepted = Clock.SYSTEM.elapsedMillis();
    if (!access.users().isEmpty() || accepted < forceLookupsUntil) {
      Future<?> timer = whenTimeIsUp(channel, accepted, () -> {
        warn("closed a connection whose user was not learnt within " + limits.millis() + " ms");
        channel.close();
      });
      // Count the connection until the lookup ends, even if it closes earlier, because the lookup
      // keeps it in memory.
      lookupCount++;
      onFullnessChanged.run();
      lookup.find(channel, peer -> {
        timer.cancel(false);
        lookupCount--;
        onFullnessChanged.run();
        admitOrAddPending(channel, peer, accepted);
      });
    } else {
      PeerIdentity peer =
          PeerIdentity.at(((InetSocketAddress) channel.remoteAddress()).getAddress());
      channel.eventLoop().execute(() -> admitOrAddPending(channel, peer, accepted));
    }
  }

  void admit(PendingConnection connection) {
    removePending(connection);
    serve(connection.channel());
  }

  void warn(String warning) {
    warnings.warn(warning);
  }

  @Override
  public void close() {
    lookup.close();
  }

  private Future<?> whenTimeIsUp(Channel channel, long acceptedMillis, Runnable close) {
    long left = acceptedMillis + limits.millis() - Clock.SYSTEM.elapsedMillis();
    return channel.eventLoop().schedule(close, left, TimeUnit.MILLISECONDS);
  }

  private void admitOrAddPending(Channel channel, PeerIdentity peer, long acceptedMillis) {
    if (!channel.isActive()) {
      return;
    }
    access
        .password()
        .ifPresent(password ->
            PasswordCheck.attach(channel, guess -> checkPassword(password, peer, guess)));
    channel.config().setAutoRead(true);
    boolean trusted = access.trusts(peer);
    if (trusted && access.tls().isEmpty()) {
      channel.attr(UNREAD_SINCE).set(acceptedMillis);
      serve(channel);
    } else {
      addPending(new PendingConnection(channel, peer, trusted, this), acceptedMillis);
    }
    evictExcessPending();
  }

  private void serve(Channel channel) {
    admittedCount++;
    channel.closeFuture().addListener(closed -> admittedCount--);
    onAdmitted.accept(channel);
  }

  private void addPending(PendingConnection connection, long acceptedMillis) {
    Channel channel = connection.channel();
    Future<?> timer = whenTimeIsUp(
        channel,
        acceptedMillis,
        () -> connection.close("it was not admitted within " + limits.millis() + " ms"));
    pending
        .computeIfAbsent(connection.source(), source -> new LinkedHashMap<>())
        .put(connection, timer);
    pendingCount++;
    channel.closeFuture().addListener(closed -> removePending(connection));
    connection.refusalReason().ifPresent(warnings::warn);
    onPending.accept(connection);
  }

  private void removePending(PendingConnection connection) {
    pending.computeIfPresent(connection.source(), (source, timers) -> {
      Future<?> timer = timers.remove(connection);
      if (timer != null) {
        timer.cancel(false);
        pendingCount--;
      }
      return timers.isEmpty() ? null : timers;
    });
  }

  /**
   * Closes pending connections until their number is within the limit and fits the free file
   * descriptors. It always closes the oldest connection of the {@link PeerIdentity#source} that has
   * the most, so that a flood from one user or address displaces only its own connections.
   */
  private void evictExcessPending() {
    int descriptors = GatewayListener.connectionLimit(Integer.MAX_VALUE) - admittedCount;
    while (pendingCount > Math.max(1, Math.min(limits.connections(), descriptors))) {
      PendingConnection oldest = Collections.max(
              pending.values(), Comparator.comparingInt(Map::size))
          .keySet()
          .iterator()
          .next();
      removePending(oldest);
      oldest.close("too many connections are waiting to be admitted");
      forceLookups();
    }
  }

  /**
   * Checks a password, and counts it against the peer's source if it is wrong. The right password
   * is accepted even from a source that is over its limit. All peers behind a proxy are one source,
   * so one guesser could otherwise lock the others out.
   */
  private PasswordCheck.Result checkPassword(Password password, PeerIdentity peer, Bytes guess) {
    if (password.matches(guess)) {
      return PasswordCheck.Result.RIGHT;
    }
    forceLookups();
    warnings.warn(peer.description() + " gave a wrong password");
    if (!guesses.allows(peer.source())) {
      return PasswordCheck.Result.TOO_MANY_WRONG;
    }
    guesses.countWrong(peer.source());
    return PasswordCheck.Result.WRONG;
  }

  /**
   * Turns on the lookup of local users for the next {@link #FORCED_LOOKUP_MILLIS}. A gateway whose
   * policy lists no users normally skips the lookup, so all local users are one source. Once a
   * limit is under pressure they must be told apart, or one user could lock the others out.
   */
  private void forceLookups() {
    forceLookupsUntil = Clock.SYSTEM.elapsedMillis() + FORCED_LOOKUP_MILLIS;
  }
}
