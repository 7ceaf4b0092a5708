package dev.tagma.internal.stage;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Runs stages on threads. At any time each stage has one thread to itself, so none waits for
 * another's work.
 *
 * <p>Waking a thread costs more than most tasks. So when a {@linkplain Stage#markBrief brief} stage
 * ends its work by posting to an idle one, the two swap threads: the one that is awake follows the
 * work, and the other sleeps on.
 */
public final class Crew {
  private static final long JOIN_MILLIS = 50;

  private final String name;
  private final Consumer<Throwable> onFailure;
  private final List<Hand> hands = new CopyOnWriteArrayList<>();
  private final long stackBytes;
  private volatile boolean stopped;

  /** Keeps the JVM alive until the crew is stopped, since the threads of the stages are daemons. */
  private final Thread keepAlive;

  /** Makes one without stages. A task that throws stops them all before it is reported. */
  public Crew(String name, Consumer<Throwable> onFailure) {
    this(name, ServiceThread.LEAST_STACK_BYTES, onFailure);
  }

  /** Makes one whose threads have stacks of a size. */
  public Crew(String name, long stackBytes, Consumer<Throwable> onFailure) {
    this.stackBytes = stackBytes;
    keepAlive = new Thread(this::awaitStop, name);
    keepAlive.setDaemon(false);
    this.name = name;
    this.onFailure = onFailure;
  }

  /** Adds a stage, which holds its tasks until the crew is started. */
  public Station newStage() {
    Station stage = new Station();
    hands.add(stage.hand);
    return stage;
  }

  public void start() {
    keepAlive.start();
    hands.forEach(Thread::start);
  }

  /** Runs no further task. No thread is interrupted, which would close its files. */
  public void stop() {
    stopped = true;
    hands.forEach(LockSupport::unpark);
    LockSupport.unpark(keepAlive);
  }

  /** Waits for the tasks that were running when the crew was stopped, unless they are abandoned. */
  public void join() {
    boolean interrupted = false;
    for (Hand hand : hands) {
      // Giving up early would let the caller close a store that a task is still using.
      while (hand.isAlive() && hands.contains(hand)) {
        try {
          hand.join(JOIN_MILLIS);
        } catch (InterruptedException e) {
          interrupted = true;
        }
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private void awaitStop() {
    while (!stopped) {
      LockSupport.park(this);
      Thread.interrupted();
    }
  }

  /** One of the crew's stages. */
  public final class Station implements Stage {
    private final WorkQueue work = new WorkQueue();
    private volatile boolean brief;

    /** Whether its thread is at work, or a poster has undertaken to put one to work. */
    private boolean busy = true;

    private volatile Hand hand = new Hand(this, () -> {});

    private Station() {}

    @Override
    public void post(Object source, Runnable task) {
      synchronized (this) {
        work.post(source, task);
        if (busy) {
          return;
        }
        busy = true;
      }
      if (!(Thread.currentThread() instanceof Hand poster && poster.defers(this))) {
        hand.wake();
      }
    }

    @Override
    public synchronized void continueWith(Object source, Runnable rest) {
      work.continueWith(source, rest);
    }

    @Override
    public synchronized void whenDrained(Runnable action) {
      work.whenDrained(action);
    }

    @Override
    public void markBrief() {
      brief = true;
    }

    /** Returns how many tasks wait. */
    public synchronized int queued() {
      return work.size();
    }

    /** Returns the next task. Without one it falls idle, and swaps threads with a successor. */
    private synchronized @Nullable Runnable take(@Nullable Station successor) {
      Runnable task = work.next();
      if (task == null) {
        busy = false;
        if (successor != null) {
          Hand awake = hand;
          employ(successor.hand);
          successor.employ(awake);
        }
      }
      return task;
    }

    private void employ(Hand next) {
      hand = next;
      next.station = this;
    }
  }

  private final class Hand extends ServiceThread {
    private final Runnable first;
    private volatile Station station;
    private volatile boolean woken = true;

    /** The idle stage that the running task has posted to last, whose thread still sleeps. */
    private @Nullable Station deferred;

    Hand(Station station, Runnable first) {
      super(name + "-" + hands.size(), stackBytes);
      this.first = first;
      this.station = station;
      setUncaughtExceptionHandler((unused, failure) -> {
        if (!isAbandoned()) {
          Crew.this.stop();
          onFailure.accept(failure);
        }
      });
    }

    @Override
    public void run() {
      if (!stopped) {
        first.run();
      }
      while (!stopped) {
        if (woken) {
          woken = false;
          work();
        } else {
          LockSupport.park(Crew.this);
          // An interrupt would end every later sleep too.
          Thread.interrupted();
        }
      }
    }

    @Override
    void replace(Runnable continuation) {
      Hand successor = new Hand(station, continuation);
      station.hand = successor;
      hands.add(successor);
      successor.start();
      hands.remove(this);
    }

    void wake() {
      woken = true;
      LockSupport.unpark(this);
    }

    /** Returns whether this thread will see to a stage when its running task ends. */
    boolean defers(Station idle) {
      if (!station.brief || !hands.contains(idle.hand)) {
        return false;
      }
      if (deferred != null) {
        deferred.hand.wake();
      }
      deferred = idle;
      return true;
    }

    private void work() {
      while (!stopped) {
        Station successor = deferred;
        deferred = null;
        Runnable task = station.take(successor);
        if (task != null) {
          if (successor != null) {
            successor.hand.wake();
          }
          // An interrupt left from another stage's task would close this one's files.
          Thread.interrupted();
          task.run();
        } else if (successor == null) {
          return;
        }
      }
    }
  }
}
