package dev.tagma.internal.cli.launcher;

import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** A group of processes on this machine that are started and stopped together. */
public final class LocalProcessGroup {
  private static final long POLL_MILLIS = 20;
  private static final long START_TIMEOUT_MILLIS = 120_000;
  /** How long a process has to end after SIGTERM, before it is killed. */
  private static final long STOP_GRACE_MILLIS = 15_000;

  /**
   * How long a stop waits to learn the id of a running process. A process that is just starting has
   * recorded its id by then, so one that has not cannot be stopped from here.
   */
  private static final long PID_WAIT_MILLIS = 3_000;

  /**
   * The minimum time for which a start watches the processes. A process that was just killed holds
   * its lock for a moment, and would otherwise be mistaken for a running one.
   */
  private static final long MIN_START_WAIT_MILLIS = 300;

  private final List<LocalProcess> processes;

  public LocalProcessGroup(List<LocalProcess> processes) {
    this.processes = processes;
  }

  /** Restarts the process at an index, which must have ended, and returns once it listens. */
  void restart(int index, boolean endsWithParent) throws IOException, InterruptedException {
    processes.get(index).start(endsWithParent);
    start(endsWithParent);
    checkAlive();
  }

  List<LocalProcess> processes() {
    return processes;
  }

  /** Starts the processes that are not running, and does not wait for them to listen. */
  void launch(boolean endsWithParent) throws IOException {
    for (LocalProcess process : processes) {
      if (!process.wasStartedHere() && !process.isRunning()) {
        process.start(endsWithParent);
      }
    }
  }

  /** Starts the processes that are not running, and returns once each listens or has ended. */
  public void start(boolean endsWithParent) throws IOException, InterruptedException {
    long startedAt = Clock.SYSTEM.elapsedMillis();
    while (!processes.isEmpty()) {
      launch(endsWithParent);
      List<LocalProcess> starting = new ArrayList<>();
      for (LocalProcess process : processes) {
        if (process.isStarting()) {
          starting.add(process);
        }
      }
      long waited = Clock.SYSTEM.elapsedMillis() - startedAt;
      if (starting.isEmpty() && waited >= MIN_START_WAIT_MILLIS) {
        break;
      }
      if (waited > START_TIMEOUT_MILLIS) {
        throw new FatalException(starting + " did not listen within " + START_TIMEOUT_MILLIS / 1000
            + " s; see the output in the .log file there");
      }
      Thread.sleep(POLL_MILLIS);
    }
  }

  /**
   * Throws if any process that this group has started has ended, except for a replica that exited
   * with 0, as a retiring one does.
   */
  public void checkAlive() throws IOException {
    for (LocalProcess process : processes) {
      process.checkAlive();
    }
  }

  /**
   * Stops all the processes, and returns those that were running. Each gets SIGTERM, and is killed
   * if it has not ended after 15 s.
   */
  public List<LocalProcess> stop() throws IOException, InterruptedException {
    List<LocalProcess> running = running();
    Set<LocalProcess> signalled = new HashSet<>();
    long startedAt = Clock.SYSTEM.elapsedMillis();
    for (List<LocalProcess> remaining = running; !remaining.isEmpty(); remaining = running()) {
      long waited = Clock.SYSTEM.elapsedMillis() - startedAt;
      if (waited > PID_WAIT_MILLIS && remaining.stream().noneMatch(signalled::contains)) {
        throw new FatalException(
            remaining
                + " cannot be stopped from here. Stop the container, the application or the other user's process that runs it");
      }
      if (waited > 2 * STOP_GRACE_MILLIS) {
        throw new FatalException(remaining + " did not stop");
      }
      for (LocalProcess process : remaining) {
        Optional<ProcessHandle> handle = process.handle();
        if (handle.isPresent() && waited > STOP_GRACE_MILLIS) {
          handle.get().destroyForcibly();
        } else if (handle.isPresent() && signalled.add(process)) {
          handle.get().destroy();
        }
      }
      Thread.sleep(POLL_MILLIS);
    }
    for (LocalProcess process : processes) {
      process.deletePidFile();
    }
    return running;
  }

  private List<LocalProcess> running() throws IOException {
    List<LocalProcess> running = new ArrayList<>();
    for (LocalProcess process : processes) {
      if (process.isRunning()) {
        running.add(process);
      }
    }
    return running;
  }
}
