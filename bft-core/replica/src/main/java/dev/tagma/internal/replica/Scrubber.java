package dev.tagma.internal.replica;

import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.state.Audit;
import dev.tagma.internal.util.Clock;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The scrub stage. It audits the stored state: now and then at a bounded rate, and at full speed
 * when it is asked to. Damage fails the stage with a {@link dev.tagma.internal.state.StateDamage}.
 */
public final class Scrubber {
  private static final Logger LOG = LoggerFactory.getLogger(Replica.class);
  private static final long STEP_BYTES = 4 << 20;

  /** Keeps the time at which the last whole pass ended, over restarts and epochs. */
  public interface Diary {
    /** Returns milliseconds since 1970, or 0 if no pass is known. */
    long lastPass();

    void record(long wallMillis);
  }

  /**
   * How the state is scrubbed in the background.
   *
   * @param bytesPerSecond how fast it is read, or 0 if it is not
   * @param intervalMillis from the end of one pass to the start of the next
   */
  public record Settings(long bytesPerSecond, long intervalMillis, Diary diary) {}

  private final Settings settings;
  private final Clock clock;
  private final Monitor monitor;
  private final Stage stage;
  private final Consumer<Consumer<Audit>> audits;

  /** Those who wait for the running pass, which goes at full speed if there are any. */
  private List<Consumer<Audit.Report>> callers = List.of();

  /** Those who have asked since the running pass was begun. */
  private final List<Consumer<Audit.Report>> nextCallers = new ArrayList<>();

  private @Nullable Audit running;
  private boolean isStarting;
  private long lastPass;

  /** What the pass may read now. A large entry leaves a debt, and idle time earns nothing. */
  private long credit;

  /** Makes one that gets each audit from {@code audits}, which answers on any thread. */
  Scrubber(Environment environment, Consumer<Consumer<Audit>> audits) {
    this.audits = audits;
    settings = environment.scrub();
    clock = environment.clock();
    monitor = environment.monitor();
    stage = environment.stages().apply("scrub");
    lastPass = settings.diary().lastPass();
    monitor.onScrubbed(lastPass);
  }

  Stage stage() {
    return stage;
  }

  boolean needsTicks() {
    return settings.bytesPerSecond() > 0;
  }

  /** A background pass is given up, since the store may have changed since it was pinned. */
  void audit(Consumer<Audit.Report> done) {
    nextCallers.add(done);
    if (callers.isEmpty()) {
      stop();
      start();
    }
  }

  void onTick() {
    if (running == null) {
      long age = clock.wallMillis() - lastPass;
      // A time in the future, from a wrong clock or an intruder, must not put a pass off.
      if (lastPass == 0 || age < 0 || age >= settings.intervalMillis()) {
        start();
      }
    } else if (callers.isEmpty()) {
      credit = Math.min(credit, 0)
          + Math.max(1, settings.bytesPerSecond() * Protocol.TICK_MILLIS / 1000);
      if (credit > 0) {
        credit -= step(running, credit);
      }
    }
  }

  private void start() {
    if (!isStarting) {
      isStarting = true;
      audits.accept(audit -> stage.post(() -> begin(audit)));
    }
  }

  private void begin(Audit audit) {
    isStarting = false;
    running = audit;
    callers = List.copyOf(nextCallers);
    nextCallers.clear();
    hurry();
  }

  private void hurry() {
    if (running != null && !callers.isEmpty()) {
      step(running, STEP_BYTES);
      if (running != null) {
        stage.post(this::hurry);
      }
    }
  }

  /** Returns the bytes that it read. */
  private long step(Audit audit, long budget) {
    long before = audit.bytesRead();
    audit.step(budget).ifPresent(this::finish);
    return audit.bytesRead() - before;
  }

  private void finish(Audit.Report report) {
    stop();
    LOG.info(
        "the state of slot {} is sound: {} entries, {} bytes",
        report.slot(),
        report.entries(),
        report.bytes());
    lastPass = clock.wallMillis();
    settings.diary().record(lastPass);
    monitor.onScrubbed(lastPass);
    callers.forEach(caller -> caller.accept(report));
    callers = List.of();
    if (!nextCallers.isEmpty()) {
      start();
    }
  }

  private void stop() {
    if (running != null) {
      running.close();
      running = null;
    }
  }
}
