package dev.tagma.internal.replica.checkpoint;

import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.env.ReplicaListener;
import dev.tagma.internal.replica.env.ScrubSettings;
import dev.tagma.internal.replica.env.StageContext;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.state.StateVerifier;
import dev.tagma.internal.time.Clock;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The scrub stage, which checks the stored state against its state root. It makes a pass in the
 * background at intervals and at a bounded rate, and a pass at full speed on request. Damage fails
 * the stage with a {@link dev.tagma.internal.store.StateDamageException}.
 *
 * <p>This is the state checking of section 6.2.3 of the PBFT paper (Castro and Liskov, 2002).
 * Unlike there, it needs no digests from peers, and also runs outside recoveries.
 */
public final class Scrubber {
  private static final Logger LOG = LoggerFactory.getLogger(Scrubber.class);
  private static final long STEP_BYTES = 4 << 20;

  private final ScrubSettings settings;
  private final Clock clock;
  private final ReplicaListener replicaListener;
  private final Stage stage;
  private final Consumer<Consumer<StateVerifier>> verifierSource;

  /** The callers that wait for the running pass. If there are any, the pass runs at full speed. */
  private List<Consumer<StateVerifier.Report>> callers = List.of();

  /** The callers that have asked since the running pass began, and so need the next pass. */
  private final List<Consumer<StateVerifier.Report>> nextCallers = new ArrayList<>();

  private @Nullable StateVerifier runningPass;
  /** Whether a verifier has been requested for a new pass, and has not arrived yet. */
  private boolean isStarting;

  private long lastPass;

  /**
   * How many bytes the background pass may read now. An entry that exceeds the credit makes it
   * negative, and unused credit does not carry over to the next tick.
   */
  private long creditBytes;

  /**
   * Creates the scrubber.
   *
   * @param verifierSource passes a verifier of the stored checkpoint to the callback that it is
   *     given, on any thread
   */
  public Scrubber(
      StageContext context,
      ScrubSettings settings,
      Consumer<Consumer<StateVerifier>> verifierSource) {
    this.verifierSource = verifierSource;
    this.settings = settings;
    clock = context.clock();
    replicaListener = context.listener();
    stage = context.stages().newStage("scrub");
    lastPass = settings.lastScrubStore().lastPass();
    replicaListener.onScrubbed(lastPass);
  }

  public Stage stage() {
    return stage;
  }

  public boolean needsTicks() {
    return settings.bytesPerSecond() > 0;
  }

  /**
   * Scrubs the stored state at full speed, and passes the report to {@code done}. A background pass
   * that is running is dropped, since the store may have changed after that pass pinned it.
   */
  public void scrubNow(Consumer<StateVerifier.Report> done) {
    nextCallers.add(done);
    if (callers.isEmpty()) {
      closePass();
      requestPass();
    }
  }

  public void onTick() {
    if (runningPass == null) {
      long age = clock.wallMillis() - lastPass;
      // A last pass that is dated in the future, by a wrong clock or an intruder, must not delay
      // the next pass.
      if (lastPass == 0 || age < 0 || age >= settings.intervalMillis()) {
        requestPass();
      }
    } else if (callers.isEmpty()) {
      creditBytes = Math.min(creditBytes, 0)
          + Math.max(1, settings.bytesPerSecond() * Protocol.TICK_MILLIS / 1000);
      if (creditBytes > 0) {
        creditBytes -= step(runningPass, creditBytes);
      }
    }
  }

  private void requestPass() {
    if (!isStarting) {
      isStarting = true;
      verifierSource.accept(verifier -> stage.post(() -> beginPass(verifier)));
    }
  }

  private void beginPass(StateVerifier verifier) {
    isStarting = false;
    runningPass = verifier;
    callers = List.copyOf(nextCallers);
    nextCallers.clear();
    stepAtFullSpeed();
  }

  /** Runs one step of a pass that callers wait for, and queues the next step at once. */
  private void stepAtFullSpeed() {
    if (runningPass != null && !callers.isEmpty()) {
      step(runningPass, STEP_BYTES);
      if (runningPass != null) {
        stage.post(this::stepAtFullSpeed);
      }
    }
  }

  /** Verifies about {@code budget} more bytes, and returns how many bytes were read. */
  private long step(StateVerifier verifier, long budget) {
    long before = verifier.bytesRead();
    verifier.step(budget).ifPresent(this::finishPass);
    return verifier.bytesRead() - before;
  }

  private void finishPass(StateVerifier.Report report) {
    closePass();
    LOG.info(
        "the state of slot {} is sound: {} entries, {} bytes",
        report.slot(),
        report.entries(),
        report.bytes());
    lastPass = clock.wallMillis();
    settings.lastScrubStore().record(lastPass);
    replicaListener.onScrubbed(lastPass);
    callers.forEach(caller -> caller.accept(report));
    callers = List.of();
    if (!nextCallers.isEmpty()) {
      requestPass();
    }
  }

  private void closePass() {
    if (runningPass != null) {
      runningPass.close();
      runningPass = null;
    }
  }
}
