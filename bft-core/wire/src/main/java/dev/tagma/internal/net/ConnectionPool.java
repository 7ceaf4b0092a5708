package dev.tagma.internal.net;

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
 * A bounded set of connections, each of which has an owner. Beyond the limit, the owner that has
 * the most loses one. So one owner may use all the room that nobody else wants, and yet keeps
 * nobody out. Thread-safe.
 *
 * @param <O> the owners, such as identities or addresses
 */
public final class ConnectionPool<O> {
  private final IntSupplier limit;
  private final boolean closesNewest;
  private final ToIntFunction<O> uncounted;
  private final Consumer<O> onClosed;
  private final Map<Channel, Place> places = new HashMap<>();
  private final Map<O, Group> groups = new HashMap<>();

  /** The groups, none of them empty, starting with the one that loses a connection next. */
  private final NavigableSet<Group> losers =
      new TreeSet<>(Comparator.<Group>comparingInt(group -> -group.counted())
          .thenComparingLong(group -> group.byRank.firstKey()));

  private long added;

  /** One owner's connections. The one of the lowest rank is closed first. */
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

  private final class Place {
    final Group group;
    final long rank;

    Place(Group group, long rank) {
      this.group = group;
      this.rank = rank;
    }
  }

  private ConnectionPool(
      IntSupplier limit, boolean closesNewest, ToIntFunction<O> uncounted, Consumer<O> onClosed) {
    this.limit = limit;
    this.closesNewest = closesNewest;
    this.uncounted = uncounted;
    this.onClosed = onClosed;
  }

  /** Returns a pool for connections that should be brief, so that the oldest is the idlest. */
  public static <O> ConnectionPool<O> closingOldest(IntSupplier limit) {
    return new ConnectionPool<>(limit, false, owner -> 0, owner -> {});
  }

  /**
   * Returns a pool for lasting connections. Their owners dial again at once, so closing the oldest
   * would break each of them in turn.
   *
   * @param uncounted how many of an owner's connections do not count when owners are compared
   * @param onClosed is told whose connection was closed for lack of room
   */
  static <O> ConnectionPool<O> closingNewest(
      IntSupplier limit, ToIntFunction<O> uncounted, Consumer<O> onClosed) {
    return new ConnectionPool<>(limit, true, uncounted, onClosed);
  }

  /** Holds a connection until it closes or is removed. That may close it, or another. */
  public void add(Channel channel, O owner) {
    put(channel, owner);
    channel.closeFuture().addListener(closed -> remove(channel));
    trim();
  }

  /** Gives a connection another owner, if it is still held. */
  synchronized void move(Channel channel, O owner) {
    if (remove(channel)) {
      put(channel, owner);
    }
  }

  /** Lets go of a connection without closing it, and returns whether it was held. */
  synchronized boolean remove(Channel channel) {
    Place place = places.remove(channel);
    if (place == null) {
      return false;
    }
    Group group = place.group;
    losers.remove(group);
    group.byRank.remove(place.rank);
    if (group.byRank.isEmpty()) {
      groups.remove(group.owner);
    } else {
      losers.add(group);
    }
    return true;
  }

  /** Closes connections until the rest are within the limit. */
  public void trim() {
    for (Map.Entry<O, Channel> surplus : removeSurplus(limit.getAsInt())) {
      onClosed.accept(surplus.getKey());
      abort(surplus.getValue());
    }
  }

  private synchronized void put(Channel channel, O owner) {
    Group group = groups.computeIfAbsent(owner, Group::new);
    if (!group.byRank.isEmpty()) {
      losers.remove(group);
    }
    added++;
    long rank = closesNewest ? -added : added;
    group.byRank.put(rank, channel);
    losers.add(group);
    places.put(channel, new Place(group, rank));
  }

  private synchronized List<Map.Entry<O, Channel>> removeSurplus(int room) {
    List<Map.Entry<O, Channel>> surplus = new ArrayList<>();
    while (places.size() > room) {
      Group loser = losers.first();
      Channel channel = requireNonNull(loser.byRank.firstEntry()).getValue();
      surplus.add(Map.entry(loser.owner, channel));
      remove(channel);
    }
    return surplus;
  }

  /** Closes the socket past all handlers, since TLS would first wait for the peer to read. */
  @SuppressWarnings("FutureReturnValueIgnored") // The handlers see the end in channelInactive.
  private static void abort(Channel channel) {
    ChannelHandlerContext first = channel.pipeline().firstContext();
    (first == null ? channel : first).close();
  }
}
