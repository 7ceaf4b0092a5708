package dev.tagma.internal.net;

import static java.util.Objects.requireNonNull;

import io.netty.channel.EventLoopGroup;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** The event loops that a transport may use until it gives them back. */
public final class LoopLease {
  private static final int MOST_SHARED_THREADS = 8;

  private static @Nullable EventLoopGroup shared;
  private static int sharers;

  private final EventLoopGroup loops;
  private final Runnable giveBack;

  private LoopLease(EventLoopGroup loops, Runnable giveBack) {
    this.loops = loops;
    this.giveBack = giveBack;
  }

  /** Returns so many loops that nobody else uses. */
  public static LoopLease own(int threads) {
    EventLoopGroup loops = Loops.create(threads);
    return new LoopLease(loops, () -> stop(loops));
  }

  /**
   * Returns one loop that other clients of this JVM may use too, so that one wake-up serves many of
   * them. The threads end with the last lease.
   */
  public static synchronized LoopLease shared() {
    if (shared == null) {
      shared = Loops.create(Math.max(
          1, Math.min(Runtime.getRuntime().availableProcessors() / 2, MOST_SHARED_THREADS)));
    }
    sharers++;
    return new LoopLease(shared.next(), LoopLease::leaveShared);
  }

  EventLoopGroup loops() {
    return loops;
  }

  /** Returns once the tasks that wait have run. It may be called once, and not on a loop. */
  void release() {
    loops.forEach(loop -> loop.submit(() -> {}).awaitUninterruptibly());
    giveBack.run();
  }

  private static synchronized void leaveShared() {
    if (--sharers == 0) {
      stop(requireNonNull(shared));
      shared = null;
    }
  }

  private static void stop(EventLoopGroup loops) {
    loops.shutdownGracefully(0, 2, TimeUnit.SECONDS).awaitUninterruptibly();
  }
}
