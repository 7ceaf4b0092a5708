package dev.tagma.internal.gateway;

import dev.tagma.Bytes;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
import dev.tagma.internal.yaml.ConfigException;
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
 * Applies an {@link Access} to each new connection, of which nothing is read until its peer is
 * known. Pending connections have limits of their own, and so take neither a place nor memory from
 * admitted ones. It runs on the listener's thread.
 */
final class AccessControl implements AutoCloseable {
  /** For so long after a wrong password or an eviction, limits tell local users apart. */
  private static final long WARY_MILLIS = 60_000;

  private static final AttributeKey<Long> UNREAD_SINCE = AttributeKey.valueOf("tagma-unread-since");

  private final Warnings warnings = new Warnings(AccessControl.class, Clock.SYSTEM);
  private final GuessLimit guesses = new GuessLimit(Clock.SYSTEM);
  private final Access access;
  private final Limits limits;
  private final PeerLookup lookup;
  private final Consumer<PendingConnection> greet;
  private final Consumer<Channel> serve;

  /** By source and then by age, each with the timer that ends it. */
  private final Map<String, Map<PendingConnection, Future<?>>> pending = new HashMap<>();

  private int lookupCount;
  private int pendingCount;
  private int admittedCount;
  private long waryUntil = Long.MIN_VALUE;

  /** How many connections may be pending, and as many await the lookup; and for how long in all. */
  record Limits(int connections, long millis) {
    private static final int CONNECTIONS = 1_024;
    private static final long HEAP_BYTES_EACH = 512 << 10;

    static Limits ofThisJvm() {
      return new Limits(
          (int) Math.min(CONNECTIONS, Runtime.getRuntime().maxMemory() / HEAP_BYTES_EACH), 10_000);
    }
  }

  AccessControl(
      Access access,
      Limits limits,
      Path socketTable,
      Consumer<PendingConnection> greet,
      Consumer<Channel> serve) {
    this.access = access;
    this.limits = limits;
    this.greet = greet;
    this.serve = serve;
    lookup = new PeerLookup(socketTable);
    if (!access.authenticates() && access.networks().isEmpty()) {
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

  Access access() {
    return access;
  }

  /** See {@link Listener#unreadSince}. */
  static Optional<Long> unreadSince(Channel channel) {
    return Optional.ofNullable(channel.attr(UNREAD_SINCE).get());
  }

  /**
   * Returns whether new connections must stay in the kernel's backlog. Closing some instead would
   * hit any user, since it is not known yet whose they are.
   */
  boolean isFull() {
    return lookupCount >= limits.connections();
  }

  /**
   * Takes a new connection.
   *
   * @param review is run when {@link #isFull} may have changed
   */
  @SuppressWarnings("FutureReturnValueIgnored") // Nothing follows from how a closing ends.
  void accept(Channel channel, Runnable review) {
    long accepted = Clock.SYSTEM.elapsedMillis();
    if (!access.users().isEmpty() || accepted < waryUntil) {
      Future<?> timer = whenTimeIsUp(channel, accepted, () -> {
        warn("closed a connection whose user was not learnt within " + limits.millis() + " ms");
        channel.close();
      });
      // A connection that has closed counts on, for as long as the lookup refers to it.
      lookupCount++;
      review.run();
      lookup.find(channel, peer -> {
        timer.cancel(false);
        lookupCount--;
        review.run();
        decide(channel, peer, accepted);
      });
    } else {
      Peer peer = Peer.at(((InetSocketAddress) channel.remoteAddress()).getAddress());
      channel.eventLoop().execute(() -> decide(channel, peer, accepted));
    }
  }

  void admit(PendingConnection connection) {
    forget(connection);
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

  private void decide(Channel channel, Peer peer, long acceptedMillis) {
    if (!channel.isActive()) {
      return;
    }
    access
        .password()
        .ifPresent(
            password -> PasswordCheck.attach(channel, guess -> check(password, peer, guess)));
    channel.config().setAutoRead(true);
    boolean trusted = access.trusts(peer);
    if (trusted && access.tls().isEmpty()) {
      channel.attr(UNREAD_SINCE).set(acceptedMillis);
      serve(channel);
    } else {
      hold(new PendingConnection(channel, peer, trusted, this), acceptedMillis);
    }
    makeRoom();
  }

  private void serve(Channel channel) {
    admittedCount++;
    channel.closeFuture().addListener(closed -> admittedCount--);
    serve.accept(channel);
  }

  private void hold(PendingConnection connection, long acceptedMillis) {
    Channel channel = connection.channel();
    Future<?> timer = whenTimeIsUp(
        channel,
        acceptedMillis,
        () -> connection.close("it was not admitted within " + limits.millis() + " ms"));
    pending
        .computeIfAbsent(connection.source(), source -> new LinkedHashMap<>())
        .put(connection, timer);
    pendingCount++;
    channel.closeFuture().addListener(closed -> forget(connection));
    connection.refusal().ifPresent(warnings::warn);
    greet.accept(connection);
  }

  private void forget(PendingConnection connection) {
    pending.computeIfPresent(connection.source(), (source, timers) -> {
      Future<?> timer = timers.remove(connection);
      if (timer != null) {
        timer.cancel(false);
        pendingCount--;
      }
      return timers.isEmpty() ? null : timers;
    });
  }

  /** Closes the oldest of the source that has the most, so that a flood pushes out only itself. */
  private void makeRoom() {
    int descriptors = Listener.connectionLimit(Integer.MAX_VALUE) - admittedCount;
    while (pendingCount > Math.max(1, Math.min(limits.connections(), descriptors))) {
      PendingConnection oldest = Collections.max(
              pending.values(), Comparator.comparingInt(Map::size))
          .keySet()
          .iterator()
          .next();
      forget(oldest);
      oldest.close("too many connections are waiting to be admitted");
      becomeWary();
    }
  }

  /** The right password passes whatever the limit, since all clients of a proxy are one source. */
  private PasswordCheck.Result check(Password password, Peer peer, Bytes guess) {
    if (password.matches(guess)) {
      return PasswordCheck.Result.RIGHT;
    }
    becomeWary();
    warnings.warn(peer.description() + " gave a wrong password");
    if (!guesses.allows(peer.source())) {
      return PasswordCheck.Result.TOO_MANY_WRONG;
    }
    guesses.countWrong(peer.source());
    return PasswordCheck.Result.WRONG;
  }

  /**
   * A gateway that admits no user by name spares itself the lookup, until one user could shut the
   * others out by using up limits that they share.
   */
  private void becomeWary() {
    waryUntil = Clock.SYSTEM.elapsedMillis() + WARY_MILLIS;
  }
}
