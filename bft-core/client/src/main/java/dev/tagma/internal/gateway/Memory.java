package dev.tagma.internal.gateway;

import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Warnings;
import io.netty.channel.Channel;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.Set;

/**
 * Counts what connections hold. Past the limit, it closes those that hold the most. Memory for a
 * message whose size is known beforehand is instead reserved and waited for: see {@link Transfers}.
 */
public final class Memory {
  private static final long MAX_BYTES = 256L << 20;

  private final Warnings warnings = new Warnings(Memory.class, Clock.SYSTEM);
  private final Set<Account> accounts = new HashSet<>();
  private final long limit;
  private final Reservations reservations;
  private long total;

  public Memory(long limit) {
    this.limit = limit;
    reservations = new Reservations(limit, warnings);
  }

  /** Returns what all of a gateway's connections may hold together. */
  public static long limitOfThisJvm() {
    return Math.min(MAX_BYTES, Runtime.getRuntime().maxMemory() / 4);
  }

  long limit() {
    return limit;
  }

  public int connections() {
    return accounts.size();
  }

  /** Returns a connection's account, which closes with it. */
  public Account open(Channel channel) {
    Account account = new Account(channel);
    accounts.add(account);
    channel.closeFuture().addListener(closed -> account.release());
    return account;
  }

  @SuppressWarnings("FutureReturnValueIgnored") // Nothing follows from how the closing ends.
  private void closeLargest() {
    Account largest = Collections.max(accounts, Comparator.comparingLong(account -> account.held));
    warnings.warn("closed the connection from " + largest.channel.remoteAddress() + ", which held "
        + largest.held + " bytes of commands and unread replies; all together may hold " + limit);
    largest.release();
    largest.channel.close();
  }

  /** One connection's part. */
  public final class Account {
    private final Channel channel;
    private long held;
    private boolean open = true;

    private Account(Channel channel) {
      this.channel = channel;
    }

    /** Counts bytes, which may close this connection or others. */
    public void hold(long bytes) {
      if (open) {
        held += bytes;
        total += bytes;
        while (total > limit) {
          closeLargest();
        }
      }
    }

    public void free(long bytes) {
      hold(-bytes);
    }

    /** Makes the connection reserve its memory. This is called once. */
    public Transfers startTransfers() {
      return new Transfers(channel, reservations);
    }

    private void release() {
      free(held);
      open = false;
      accounts.remove(this);
    }
  }
}
