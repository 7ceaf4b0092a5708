package dev.tagma.internal.gateway.memory;

import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.time.Clock;
import io.netty.channel.Channel;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.Set;

/**
 * The byte budget for the memory that a gateway's connections hold. When their total exceeds the
 * limit, it closes the connections that hold the most. A message whose size is known in advance can
 * instead reserve its memory, and wait until there is room: see {@link ConnectionTransfers}.
 */
public final class ConnectionMemoryBudget {
  private static final long MAX_BYTES = 256L << 20;

  private final RateLimitedLogger warnings =
      new RateLimitedLogger(ConnectionMemoryBudget.class, Clock.SYSTEM);
  private final Set<Account> accounts = new HashSet<>();
  private final long limit;
  private final MemoryReservations reservations;
  private long total;

  public ConnectionMemoryBudget(long limit) {
    this.limit = limit;
    reservations = new MemoryReservations(limit, warnings);
  }

  /**
   * Returns the limit for all of a gateway's connections together: a quarter of the maximum heap,
   * and at most 256 MiB.
   */
  public static long limitOfThisJvm() {
    return Math.min(MAX_BYTES, Runtime.getRuntime().maxMemory() / 4);
  }

  public long limit() {
    return limit;
  }

  public int connections() {
    return accounts.size();
  }

  /** Opens an account for a connection. The account is released when the connection closes. */
  public Account open(Channel channel) {
    Account account = new Account(channel);
    accounts.add(account);
    channel.closeFuture().addListener(closed -> account.release());
    return account;
  }

  @SuppressWarnings("FutureReturnValueIgnored") // A failure to close needs no handling.
  private void closeLargest() {
    Account largest =
        Collections.max(accounts, Comparator.comparingLong(account -> account.heldBytes));
    warnings.warn("closed the connection from " + largest.channel.remoteAddress() + ", which held "
        + largest.heldBytes + " bytes of commands and unread replies; all together may hold "
        + limit);
    largest.release();
    largest.channel.close();
  }

  /** Counts the bytes that one connection holds. */
  public final class Account {
    private final Channel channel;
    private long heldBytes;
    private boolean open = true;

    private Account(Channel channel) {
      this.channel = channel;
    }

    /**
     * Adds bytes to this account. If the total then exceeds the limit, the connections that hold
     * the most are closed, which may include this one.
     */
    public void hold(long bytes) {
      if (open) {
        heldBytes += bytes;
        total += bytes;
        while (total > limit) {
          closeLargest();
        }
      }
    }

    public void free(long bytes) {
      hold(-bytes);
    }

    /**
     * Creates the object through which this connection reserves memory for its requests and
     * replies. Call it at most once for each connection.
     */
    public ConnectionTransfers startTransfers() {
      return new ConnectionTransfers(channel, reservations);
    }

    private void release() {
      free(heldBytes);
      open = false;
      accounts.remove(this);
    }
  }
}
