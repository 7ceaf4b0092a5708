package dev.tagma.internal.stage;

import dev.tagma.internal.util.Text;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import org.slf4j.LoggerFactory;

/**
 * Ends a thread whose call has passed its time limit, as far as the JVM allows. Metered code ends
 * by itself, and a waiting thread ends when it is interrupted. A loop in the JDK's own code does
 * neither. Up to JDK 19 it is stopped. Later JDKs cannot do that, so it is given the lowest
 * priority, and keeps its memory until it returns or the process ends.
 */
final class AbandonedThread {
  /** How many looks of a watchdog a thread is given to end by itself. */
  private static final int LOOKS_BEFORE_STOP = 4;

  /** Those of the whole JVM, since a thread outlives the epoch that abandoned it. */
  private static final Set<AbandonedThread> RUNNING = ConcurrentHashMap.newKeySet();

  private final Thread thread = Thread.currentThread();
  private final Optional<String> linuxId;
  private boolean hasLeftTheCall;
  private int looks;

  private AbandonedThread(Optional<String> linuxId) {
    this.linuxId = linuxId;
  }

  /** Prepares for the current thread, since only a thread itself can find its id in Linux. */
  static AbandonedThread ofCurrent() {
    try {
      return new AbandonedThread(Optional.of(
          String.valueOf(Files.readSymbolicLink(Path.of("/proc/thread-self")).getFileName())));
    } catch (IOException notLinux) {
      return new AbandonedThread(Optional.empty());
    }
  }

  /** Stops those that have not ended by themselves, and returns how many still run. */
  static int stopAndCount() {
    RUNNING.removeIf(each -> !each.isStillRunning());
    return RUNNING.size();
  }

  void abandon() {
    thread.interrupt();
    RUNNING.add(this);
  }

  /** Is called by the thread when its call has returned after all, and unwinds it. */
  synchronized void end() {
    hasLeftTheCall = true;
    throw new CancellationException("another thread has taken over");
  }

  @SuppressWarnings({"deprecation", "removal"}) // The call is cut off from all that is shared.
  private synchronized boolean isStillRunning() {
    if (hasLeftTheCall || !thread.isAlive()) {
      return false;
    }
    if (++looks == LOOKS_BEFORE_STOP) {
      if (Runtime.version().feature() < 20) {
        thread.stop();
      } else {
        linuxId.ifPresent(AbandonedThread::lowerPriority);
      }
    }
    return true;
  }

  /** On Linux the JVM ignores {@link Thread#setPriority}, while each thread has a nice value. */
  private static void lowerPriority(String id) {
    try {
      new ProcessBuilder("renice", "-n", "19", "-p", id)
          .redirectErrorStream(true)
          .redirectOutput(ProcessBuilder.Redirect.DISCARD)
          .start();
    } catch (IOException e) {
      LoggerFactory.getLogger(CallWatchdog.class)
          .warn("an abandoned call keeps its share of the processor: {}", Text.reason(e));
    }
  }
}
