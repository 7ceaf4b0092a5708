package dev.tagma.internal.cli;

import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Halt;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** Processes on this machine that start and stop together. */
final class LocalProcesses {
  private static final long POLL_MILLIS = 20;
  private static final long START_MILLIS = 120_000;
  private static final long STOP_MILLIS = 15_000;

  /** A process that is starting has recorded its id by then. */
  private static final long UNKNOWN_MILLIS = 3_000;

  /** A process that was just killed holds its lock for a moment, and must not pass for running. */
  private static final long SETTLE_MILLIS = 300;

  private final List<LocalProcess> processes;

  LocalProcesses(List<LocalProcess> processes) {
    this.processes = processes;
  }

  /** Starts one again that has ended, and returns when it listens. */
  void restart(int index, boolean tethered) throws IOException, InterruptedException {
    processes.get(index).start(tethered);
    start(tethered);
    checkAlive();
  }

  List<LocalProcess> processes() {
    return processes;
  }

  /** Starts those that are not running, and does not wait. */
  void launch(boolean tethered) throws IOException {
    for (LocalProcess process : processes) {
      if (!process.wasStartedHere() && !process.isRunning()) {
        process.start(tethered);
      }
    }
  }

  /** Starts those that are not running, and returns when each listens or has ended. */
  void start(boolean tethered) throws IOException, InterruptedException {
    long begun = Clock.SYSTEM.elapsedMillis();
    while (!processes.isEmpty()) {
      launch(tethered);
      List<LocalProcess> starting = new ArrayList<>();
      for (LocalProcess process : processes) {
        if (!process.listens() && !process.hasEnded()) {
          starting.add(process);
        }
      }
      long waited = Clock.SYSTEM.elapsedMillis() - begun;
      if (starting.isEmpty() && waited >= SETTLE_MILLIS) {
        break;
      }
      if (waited > START_MILLIS) {
        throw new Halt(
            starting + " did not listen within " + START_MILLIS / 1000 + " s; see the log there");
      }
      Thread.sleep(POLL_MILLIS);
    }
  }

  /** Throws if one that was started here has ended. */
  void checkAlive() throws IOException {
    for (LocalProcess process : processes) {
      process.checkAlive();
    }
  }

  /**
   * Stops them, by force if they do not stop by themselves, and returns those that were running.
   */
  List<LocalProcess> stop() throws IOException, InterruptedException {
    List<LocalProcess> running = running();
    Set<LocalProcess> asked = new HashSet<>();
    long begun = Clock.SYSTEM.elapsedMillis();
    for (List<LocalProcess> left = running; !left.isEmpty(); left = running()) {
      long waited = Clock.SYSTEM.elapsedMillis() - begun;
      if (waited > UNKNOWN_MILLIS && left.stream().noneMatch(asked::contains)) {
        throw new Halt(
            left
                + " cannot be stopped from here. Stop the container, the application or the other user's process that runs it");
      }
      if (waited > 2 * STOP_MILLIS) {
        throw new Halt(left + " did not stop");
      }
      for (LocalProcess process : left) {
        Optional<ProcessHandle> handle = process.handle();
        if (handle.isPresent() && waited > STOP_MILLIS) {
          handle.get().destroyForcibly();
        } else if (handle.isPresent() && asked.add(process)) {
          handle.get().destroy();
        }
      }
      Thread.sleep(POLL_MILLIS);
    }
    for (LocalProcess process : processes) {
      process.forgetPid();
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
