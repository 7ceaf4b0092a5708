package dev.tagma.internal.bench;

import dev.tagma.client.TagmaClient;
import dev.tagma.internal.error.FatalException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.locks.LockSupport;

/** A group of clients that run a workload against a cluster and measure its calls. */
public final class LoadGenerator implements AutoCloseable {
  /** An open-loop run fails once it starts a call more than this long after the call was due. */
  private static final Duration MAX_SCHEDULE_LAG = Duration.ofSeconds(10);

  private final Workload workload;
  private final List<TagmaClient> clients = new ArrayList<>();
  private final List<CallRun.Client> callers = new ArrayList<>();

  /** Connects one client for each client folder, and has the workload write its initial state. */
  public LoadGenerator(Workload workload, List<Path> folders) {
    this.workload = workload;
    try {
      folders.forEach(folder -> clients.add(TagmaClient.connect(folder)));
      clients.forEach(client -> callers.add(() -> workload.call(client)));
      workload.prepare(clients.get(0));
    } catch (RuntimeException e) {
      close();
      throw e;
    }
  }

  /** Runs a {@linkplain CallRun#closedLoop(List, int, Duration) closed loop}. */
  public CallStats closedLoop(int window, Duration duration)
      throws InterruptedException, ExecutionException {
    return CallRun.closedLoop(callers, window, duration);
  }

  /**
   * Runs an open loop: the clients make calls in round-robin order at a fixed total rate, without
   * waiting for results. A client blocks at its limit of outstanding calls, so a call's latency
   * counts from when the call was due.
   *
   * @throws ExecutionException as soon as any call has failed
   */
  public CallStats openLoop(double perSecond, Duration duration)
      throws InterruptedException, ExecutionException {
    CallRun run = new CallRun(elapsed -> false);
    long start = System.nanoTime();
    long calls = Math.max(1, Math.round(perSecond * duration.toNanos() / 1e9));
    for (long call = 0; call < calls && !run.hasFailed(); call++) {
      long due = start + (long) (call * 1e9 / perSecond);
      long nanosUntilDue = due - System.nanoTime();
      for (; nanosUntilDue > 0; nanosUntilDue = due - System.nanoTime()) {
        LockSupport.parkNanos(nanosUntilDue);
      }
      if (-nanosUntilDue > MAX_SCHEDULE_LAG.toNanos()) {
        throw new FatalException(
            "the cluster cannot keep up with " + Math.round(perSecond) + " operations a second");
      }
      run.startCall(callers.get((int) (call % callers.size())), due);
    }
    return run.finish();
  }

  /** Has the workload delete its initial state. */
  public void cleanUp() {
    workload.cleanUp(clients.get(0));
  }

  @Override
  public void close() {
    clients.forEach(TagmaClient::close);
  }
}
