package dev.tagma.internal.stage;

import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import org.slf4j.LoggerFactory;

/**
 * A thread whose call of the service has passed its time limit, and the means to end it as far as
 * the JVM allows. Metered code ends by itself, and a waiting thread ends when it is interrupted,
 * but a loop in the JDK's own code does neither. Up to JDK 19 such a thread is stopped. Later JDKs
 * cannot stop a thread, so it gets the lowest priority, and keeps its memory until the call returns
 * or the process ends.
 */
final class AbandonedThread {
  /**
   * How many periodic checks an abandoned thread has to end by itself, before it is stopped or its
   * priority is lowered.
   */
  private static final int CHECKS_BEFORE_STOP = 4;

  /**
   * The abandoned threads that still run. The set is shared by the whole JVM, since a thread can
   * outlive the epoch that abandoned it.
   */
  private static final Set<AbandonedThread> RUNNING = ConcurrentHashMap.newKeySet();

  private final Thread thread = Thread.currentThread();
  private final Optional<String> linuxThreadId;
  private boolean hasLeftTheCall;
  private int checks;

  private AbandonedThread(Optional<String> linuxThreadId) {
    this.linuxThreadId = linuxThreadId;
  }

  /**
   * Creates the record of the current thread, in case it is abandoned later. That must be done in
   * advance, since only a thread itself can find its Linux thread id.
   */
  static AbandonedThread ofCurrent() {
    try {
      return new AbandonedThread(Optional.of(
          String.valueOf(Files.readSymbolicLink(Path.of("/proc/thread-self")).getFileName())));
    } catch (IOException notLinux) {
      return new AbandonedThread(Optional.empty());
    }
  }

  /**
   * Checks all abandoned threads, and returns how many still run. A thread that has had its time to
   * end is stopped, or from JDK 20 on has its priority lowered.
   */
  static int stopAndCount() {
    RUNNING.removeIf(each -> !each.isStillRunning());
    return RUNNING.size();
  }

  void abandon() {
    thread.interrupt();
    RUNNING.add(this);
  }

  /**
   * Unwinds the abandoned thread by throwing. The thread calls this itself if its call returns
   * after all.
   */
  synchronized void unwind() {
    hasLeftTheCall = true;
    throw new CancellationException("another thread has taken over");
  }

  @SuppressWarnings({"deprecation", "removal"}) // The call is cut off from all shared state.
  private synchronized boolean isStillRunning() {
    if (hasLeftTheCall || !thread.isAlive()) {
      return false;
    }
    if (++checks == CHECKS_BEFORE_STOP) {
      if (Runtime.version().feature() < 20) {
        thread.stop();
      } else {
        linuxThreadId.ifPresent(AbandonedThread::lowerPriority);
      }
    }
    return true;
  }

  /**
   * Lowers a thread's priority with {@code renice}. On Linux the JVM ignores
   * {@link Thread#setPriority}, but each thread has its own nice value.
   */
  private static void lowerPriority(String id) {
    try {
      new ProcessBuilder("renice", "-n", "19", "-p", id)
          .redirectErrorStream(true)
          .redirectOutput(ProcessBuilder.Redirect.DISCARD)
          .start();
    } catch (IOException e) {
      LoggerFactory.getLogger(CallTimeoutEnforcer.class)
          .warn("an abandoned call keeps its share of the processor: {}", Text.reason(e));
    }
  }
}
