package dev.tagma.internal.net.io;

import static java.util.Objects.requireNonNull;

import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.NavigableSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.function.IntSupplier;
import java.util.function.ToIntFunction;

/**
 * A bounded set of connections, each of which has an owner. When the pool is over its limit, the
 * owner with the most connections loses one. So one owner may use all the room that nobody else
 * wants, but cannot keep anybody out. Thread-safe.
 *
 * @param <O> the type of the owners, such as principals or source addresses
 */
public final class ConnectionPool<O> {
  private final IntSupplier limit;
  private final boolean closesNewest;
  private final ToIntFunction<O> uncounted;
  private final Consumer<O> onEvicted;
  private final Map<Channel, Membership> memberships = new HashMap<>();
  private final Map<O, Group> groups = new HashMap<>();

  /**
   * The non-empty groups, in the order in which they lose a connection: the largest first, and
   * among equals the group with the oldest connection, or with the newest if this pool closes the
   * newest first.
   */
  private final NavigableSet<Group> evictionOrder =
      new TreeSet<>(Comparator.<Group>comparingInt(group -> -group.counted())
          .thenComparingLong(group -> group.byRank.firstKey()));

  private long addedCount;

  /**
   * One owner's connections, by rank, of which the lowest is closed first. A connection's rank is
   * its number in the order of adding, negated if the pool closes the newest first.
   */
  private final class Group {
    final O owner;
    final NavigableMap<Long, Channel> byRank = new TreeMap<>();

    Group(O owner) {
      this.owner = owner;
    }

    int counted() {
      return byRank.size() - uncounted.applyAsInt(owner);
    }
  }

  /** The group that a connection is in, and its rank there. */
  private final class Membership {
    final Group group;
    final long rank;

    Membership(Group group, long rank) {
      this.group = group;
      this.rank = rank;
    }
  }

  private ConnectionPool(
      IntSupplier limit, boolean closesNewest, ToIntFunction<O> uncounted, Consumer<O> onEvicted) {
    this.limit = limit;
    this.closesNewest = closesNewest;
    this.uncounted = uncounted;
    this.onEvicted = onEvicted;
  }

  /**
   * Returns a pool that closes an owner's oldest connection first. It suits connections that should
   * be short-lived, of which the oldest is the most likely to be idle.
   */
  public static <O> ConnectionPool<O> closingOldest(IntSupplier limit) {
    return new ConnectionPool<>(limit, false, owner -> 0, owner -> {});
  }

  /**
   * Returns a pool that closes an owner's newest connection first. It suits long-lived connections:
   * their owners dial again at once, so closing the oldest would break all of them one after
   * another.
   *
   * @param uncounted how many of an owner's connections are left out when owners are compared
   * @param onEvicted is called with the owner of each connection that is closed for lack of room
   */
  public static <O> ConnectionPool<O> closingNewest(
      IntSupplier limit, ToIntFunction<O> uncounted, Consumer<O> onEvicted) {
    return new ConnectionPool<>(limit, true, uncounted, onEvicted);
  }

  /**
   * Adds a connection, which stays in the pool until it closes or is removed. If the pool is then
   * over its limit, this closes a connection, possibly the new one.
   */
  public void add(Channel channel, O owner) {
    put(channel, owner);
    channel.closeFuture().addListener(closed -> remove(channel));
    trim();
  }

  /** Gives a connection another owner, if it is still in the pool. */
  public synchronized void move(Channel channel, O owner) {
    if (remove(channel)) {
      put(channel, owner);
    }
  }

  /** Removes a connection without closing it, and returns whether it was in the pool. */
  public synchronized boolean remove(Channel channel) {
    Membership membership = memberships.remove(channel);
    if (membership == null) {
      return false;
    }
    Group group = membership.group;
    evictionOrder.remove(group);
    group.byRank.remove(membership.rank);
    if (group.byRank.isEmpty()) {
      groups.remove(group.owner);
    } else {
      evictionOrder.add(group);
    }
    return true;
  }

  /** Closes connections until the rest are within the limit. */
  public void trim() {
    for (Map.Entry<O, Channel> surplus : removeSurplus(limit.getAsInt())) {
      onEvicted.accept(surplus.getKey());
      abort(surplus.getValue());
    }
  }

  private synchronized void put(Channel channel, O owner) {
    Group group = groups.computeIfAbsent(owner, Group::new);
    if (!group.byRank.isEmpty()) {
      evictionOrder.remove(group);
    }
    addedCount++;
    long rank = closesNewest ? -addedCount : addedCount;
    group.byRank.put(rank, channel);
    evictionOrder.add(group);
    memberships.put(channel, new Membership(group, rank));
  }

  private synchronized List<Map.Entry<O, Channel>> removeSurplus(int room) {
    List<Map.Entry<O, Channel>> surplus = new ArrayList<>();
    while (memberships.size() > room) {
      Group victim = evictionOrder.first();
      Channel channel = requireNonNull(victim.byRank.firstEntry()).getValue();
      surplus.add(Map.entry(victim.owner, channel));
      remove(channel);
    }
    return surplus;
  }

  /**
   * Closes the socket directly, bypassing all handlers, because the TLS handler would first wait
   * for the peer to read its close notification.
   */
  @SuppressWarnings("FutureReturnValueIgnored") // The handlers see the close in channelInactive.
  private static void abort(Channel channel) {
    ChannelHandlerContext first = channel.pipeline().firstContext();
    (first == null ? channel : first).close();
  }
}
