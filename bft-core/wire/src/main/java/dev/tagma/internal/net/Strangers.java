package dev.tagma.internal.net;

import io.netty.channel.Channel;
import io.netty.util.concurrent.Future;
import java.util.LinkedHashSet;
import java.util.Set;

/**
 * Accepted connections that have not shown a member's key. At the limit the oldest is closed, so
 * those that never finish can neither use up the process's files nor keep others out. Thread-safe.
 */
final class Strangers {
  static final int LIMIT = 2048;

  private final int limit;
  private final Set<Channel> channels = new LinkedHashSet<>();

  Strangers(int limit) {
    this.limit = limit;
  }

  @SuppressWarnings("FutureReturnValueIgnored") // Closing completes what is listened for.
  synchronized void admit(Channel channel, Future<?> until) {
    channels.add(channel);
    until.addListener(done -> forget(channel));
    if (channels.size() > limit) {
      Channel oldest = channels.iterator().next();
      channels.remove(oldest);
      oldest.close();
    }
  }

  private synchronized void forget(Channel channel) {
    channels.remove(channel);
  }
}
