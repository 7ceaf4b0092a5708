package dev.tagma.internal.net.io;

import static java.util.Objects.requireNonNull;

import io.netty.channel.EventLoop;
import io.netty.channel.EventLoopGroup;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** A transport's right to use some Netty event loops, until it releases them. */
public final class EventLoopLease {
  private static final int MAX_SHARED_THREADS = 8;

  private static @Nullable EventLoopGroup shared;
  private static int sharedLeases;

  private final EventLoopGroup loops;
  private final Runnable onRelease;

  private EventLoopLease(EventLoopGroup loops, Runnable onRelease) {
    this.loops = loops;
    this.onRelease = onRelease;
  }

  /** Returns a lease on new event loops, one for each thread, that nobody else uses. */
  public static EventLoopLease exclusive(int threads) {
    EventLoopGroup loops = EventLoops.create(threads);
    return new EventLoopLease(loops, () -> stop(loops));
  }

  /**
   * Returns a lease on one event loop that other clients in this JVM may use too, so that one
   * wake-up of its thread serves many of them. The shared threads end when the last lease is
   * released.
   */
  public static synchronized EventLoopLease shared() {
    if (shared == null) {
      shared = EventLoops.create(Math.max(
          1, Math.min(Runtime.getRuntime().availableProcessors() / 2, MAX_SHARED_THREADS)));
    }
    sharedLeases++;
    return new EventLoopLease(shared.next(), EventLoopLease::releaseShared);
  }

  /** Returns a lease on the caller's own event loop, which must run until the lease is released. */
  public static EventLoopLease borrowed(EventLoop loop) {
    return new EventLoopLease(loop, () -> {});
  }

  public EventLoopGroup loops() {
    return loops;
  }

  /**
   * Waits until the tasks that are queued on the loops have run, and then ends the lease. It must
   * be called at most once, and not from an event loop.
   */
  public void release() {
    loops.forEach(loop -> loop.submit(() -> {}).awaitUninterruptibly());
    onRelease.run();
  }

  private static synchronized void releaseShared() {
    if (--sharedLeases == 0) {
      stop(requireNonNull(shared));
      shared = null;
    }
  }

  private static void stop(EventLoopGroup loops) {
    loops.shutdownGracefully(0, 2, TimeUnit.SECONDS).awaitUninterruptibly();
  }
}
