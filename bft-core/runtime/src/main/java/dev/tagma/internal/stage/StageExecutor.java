package dev.tagma.internal.stage;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Runs stages on threads. At any time each stage has one thread to itself, so no stage waits for
 * another stage's work.
 *
 * <p>Waking a thread costs more than most tasks do. So when a {@linkplain Stage#markBrief brief}
 * stage ends its work by posting to an idle stage, the two stages swap threads: the thread that is
 * awake runs the posted task, and the other thread stays asleep. When it was introduced, the swap
 * took 10 to 20% off the latency of a single client.
 *
 * <p>The swap has two costs. A thread's name cannot tell its stage, and a brief stage that blocks
 * after posting holds up the posted task, which nothing detects. The system property
 * {@code -Dtagma.swapThreads=false} turns the swap off. Each stage then keeps one thread, which
 * bears the stage's name in thread dumps and profiles. A stall that disappears with this setting
 * points to a stage that is wrongly marked as brief.
 */
public final class StageExecutor {
  private static final String SWAP_PROPERTY = "tagma.swapThreads";
  private static final long JOIN_MILLIS = 50;

  private final String name;
  private final Consumer<Throwable> onFailure;
  private final List<StageThread> threads = new CopyOnWriteArrayList<>();
  private final long stackBytes;
  private final boolean swapsThreads = !"false".equalsIgnoreCase(System.getProperty(SWAP_PROPERTY));
  private volatile boolean stopped;

  /**
   * A thread that keeps the JVM alive until {@link #stop}, since the stages' own threads are
   * daemons.
   */
  private final Thread keepAlive;

  /**
   * Creates a stage executor that has no stages yet. If a task throws, all stages are stopped, and
   * then {@code onFailure} is told.
   */
  public StageExecutor(String name, Consumer<Throwable> onFailure) {
    this(name, ServiceThread.MIN_STACK_BYTES, onFailure);
  }

  /** Creates a stage executor whose threads have stacks of {@code stackBytes}. */
  public StageExecutor(String name, long stackBytes, Consumer<Throwable> onFailure) {
    this.stackBytes = stackBytes;
    keepAlive = new Thread(this::awaitStop, name);
    keepAlive.setDaemon(false);
    this.name = name;
    this.onFailure = onFailure;
  }

  /**
   * Adds a stage, whose tasks stay queued until {@link #start}.
   *
   * @param stageName ends the name of the stage's thread if threads are not swapped, as in
   *     {@code tagma-0-stage-3-order}
   */
  public ThreadedStage newStage(String stageName) {
    ThreadedStage stage = new ThreadedStage(stageName);
    threads.add(stage.thread);
    return stage;
  }

  public void start() {
    keepAlive.start();
    threads.forEach(Thread::start);
  }

  /**
   * Lets the running tasks finish, and starts no further task. No thread is interrupted, since an
   * interrupt would close the file channels that the thread is using.
   */
  public void stop() {
    stopped = true;
    threads.forEach(LockSupport::unpark);
    LockSupport.unpark(keepAlive);
  }

  /**
   * Waits for the tasks that were running at {@link #stop}, except those whose threads are
   * abandoned.
   */
  public void join() {
    boolean interrupted = false;
    for (StageThread thread : threads) {
      // Returning early on an interrupt would let the caller close a store that a task is still
      // using.
      while (thread.isAlive() && threads.contains(thread)) {
        try {
          thread.join(JOIN_MILLIS);
        } catch (InterruptedException e) {
          interrupted = true;
        }
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private String nextThreadName(String stageName) {
    String numbered = name + "-" + threads.size();
    return swapsThreads || stageName.isEmpty() ? numbered : numbered + "-" + stageName;
  }

  private void awaitStop() {
    while (!stopped) {
      LockSupport.park(this);
      Thread.interrupted();
    }
  }

  /** A stage that runs on this stage executor's threads. */
  public final class ThreadedStage implements Stage {
    private final String stageName;
    private final WorkQueue queue = new WorkQueue();
    private volatile boolean brief;

    /**
     * Whether this stage's thread is running its tasks, or a thread that posted a task has
     * undertaken to wake it or to take its place.
     */
    private boolean busy = true;

    private volatile StageThread thread;

    private ThreadedStage(String stageName) {
      this.stageName = stageName;
      thread = new StageThread(this, () -> {});
    }

    @Override
    public void post(Object source, Runnable task) {
      synchronized (this) {
        queue.post(source, task);
        if (busy) {
          return;
        }
        busy = true;
      }
      if (!(Thread.currentThread() instanceof StageThread poster && poster.deferWakeUp(this))) {
        thread.wake();
      }
    }

    @Override
    public synchronized void continueWith(Object source, Runnable rest) {
      queue.continueWith(source, rest);
    }

    @Override
    public synchronized void whenDrained(Runnable action) {
      queue.whenDrained(action);
    }

    @Override
    public void markBrief() {
      brief = true;
    }

    /** Returns how many tasks are queued. */
    public synchronized int queued() {
      return queue.size();
    }

    /**
     * Returns the next task. If there is none, this stage becomes idle, and swaps threads with
     * {@code successor} if that is not null.
     */
    private synchronized @Nullable Runnable nextTask(@Nullable ThreadedStage successor) {
      Runnable task = queue.next();
      if (task == null) {
        busy = false;
        if (successor != null) {
          StageThread awake = thread;
          assignThread(successor.thread);
          successor.assignThread(awake);
        }
      }
      return task;
    }

    private void assignThread(StageThread next) {
      thread = next;
      next.stage = this;
    }
  }

  /** A thread that runs the tasks of one stage at a time. */
  private final class StageThread extends ServiceThread {
    /**
     * What this thread runs before its stage's tasks. When it replaces an abandoned thread, that is
     * the handling of the timeout.
     */
    private final Runnable firstTask;

    private volatile ThreadedStage stage;
    private volatile boolean woken = true;

    /**
     * The idle stage that the running task has last posted to, and whose thread has not been woken
     * yet.
     */
    private @Nullable ThreadedStage deferredStage;

    StageThread(ThreadedStage stage, Runnable firstTask) {
      super(nextThreadName(stage.stageName), stackBytes);
      this.firstTask = firstTask;
      this.stage = stage;
      setUncaughtExceptionHandler((unused, failure) -> {
        if (!isAbandoned()) {
          StageExecutor.this.stop();
          onFailure.accept(failure);
        }
      });
    }

    @Override
    public void run() {
      if (!stopped) {
        firstTask.run();
      }
      while (!stopped) {
        if (woken) {
          woken = false;
          runTasks();
        } else {
          LockSupport.park(StageExecutor.this);
          // The interrupt flag is cleared, or every later park would return at once.
          Thread.interrupted();
        }
      }
    }

    @Override
    void replace(Runnable continuation) {
      StageThread successor = new StageThread(stage, continuation);
      stage.thread = successor;
      threads.add(successor);
      successor.start();
      threads.remove(this);
    }

    void wake() {
      woken = true;
      LockSupport.unpark(this);
    }

    /**
     * Returns whether this thread puts off waking an idle stage until its running task ends. It
     * then either wakes that stage's thread or swaps with it. Only a brief stage's thread does so,
     * and only for a stage of the same stage executor.
     */
    boolean deferWakeUp(ThreadedStage idle) {
      if (!swapsThreads || !stage.brief || !threads.contains(idle.thread)) {
        return false;
      }
      wakeDeferredStage();
      deferredStage = idle;
      return true;
    }

    @Override
    void beforeLongWork() {
      wakeDeferredStage();
    }

    private void wakeDeferredStage() {
      if (deferredStage != null) {
        deferredStage.thread.wake();
        deferredStage = null;
      }
    }

    private void runTasks() {
      while (!stopped) {
        ThreadedStage successor = deferredStage;
        deferredStage = null;
        Runnable task = stage.nextTask(successor);
        if (task != null) {
          if (successor != null) {
            successor.thread.wake();
          }
          // An interrupt flag that another stage's task has left set would close this stage's file
          // channels.
          Thread.interrupted();
          task.run();
        } else if (successor == null) {
          return;
        }
      }
    }
  }
}
