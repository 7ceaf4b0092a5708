package dev.tagma.internal.replica.reconfig;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.Readiness;
import dev.tagma.internal.epoch.RenewalVote;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.execution.reconfig.Grants;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.replica.checkpoint.StateServer;
import dev.tagma.internal.replica.env.Supervisor;
import dev.tagma.internal.replica.ordering.OrderingStage;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.slf4j.LoggerFactory;

/**
 * The handler of the messages that an admin sends to one replica without having them ordered. It
 * runs on the stage that serves state transfers. Messages about aborts go to the execution stage
 * instead.
 *
 * <p>Only an admin that needs no other approval is trusted. Any other must show an approval, or is
 * held to a rate at which it cannot disturb the service.
 */
public final class AdminHandler {
  private static final long STEP_DOWN_MILLIS = 60_000;

  /** The limit on questions about readiness, each of which may load a jar and write to the log. */
  private static final int READINESS_QUESTIONS = 20;

  private static final long READINESS_MILLIS = 10_000;

  /** The limit on questions about epochs, each of which costs an answer of up to a megabyte. */
  private static final int EPOCH_QUESTIONS = 20;

  private static final long EPOCH_MILLIS = 10_000;

  private final ReplicaId self;
  private final Keyring keyring;
  private final EpochChain epochs;
  private final ClusterConfig cluster;
  private final Supervisor supervisor;
  private final StateServer server;
  private final OrderingStage ordering;
  private final AdminRateLimit readinessQuestions;
  private final AdminRateLimit epochQuestions;

  /** The limit on requests for another primary. Only the ordering stage uses it. */
  private final AdminRateLimit stepDowns;

  /** For each client, the state root of the checkpoint that it last fetched from this replica. */
  private final Map<ClientId, Digest> fetchedRoots = new HashMap<>();

  private final RateLimitedLogger log;

  public AdminHandler(
      ReplicaId self,
      Keyring keyring,
      EpochChain epochs,
      Supervisor supervisor,
      StateServer server,
      OrderingStage ordering,
      Clock clock) {
    this.self = self;
    this.keyring = keyring;
    this.epochs = epochs;
    this.supervisor = supervisor;
    this.server = server;
    this.ordering = ordering;
    cluster = keyring.cluster();
    readinessQuestions = new AdminRateLimit(clock, READINESS_QUESTIONS, READINESS_MILLIS);
    epochQuestions = new AdminRateLimit(clock, EPOCH_QUESTIONS, EPOCH_MILLIS);
    stepDowns = new AdminRateLimit(clock, 1, STEP_DOWN_MILLIS);
    log = new RateLimitedLogger(LoggerFactory.getLogger(AdminHandler.class)::info, clock);
  }

  public void onAskReady(Link admin, AdminMessage.AskReady ask, MemoryPermit permit) {
    boolean isTrusted = cluster.decidesAlone(admin.peer());
    if (!isTrusted && !readinessQuestions.tryAcquire(admin.peer())) {
      permit.release();
      return;
    }
    String objection = objection(ask.change());
    Digest change = Digest.of(ask.change().encode());
    ordering.post(admin.peer(), permit.releasedAfter(() -> {
      // An answer that counted for longer could give a silent replica a start value that its log no
      // longer reaches back to, and would make this replica keep its own bundles for that long.
      long lastSlot = isTrusted
          ? ask.lastSlot()
          : Math.min(ask.lastSlot(), ordering.knownSlot() + RenewalVote.lifetimeSlots(cluster));
      long lastTime = ordering.latestBatchTime() + Readiness.LIFETIME_MILLIS;
      ordering.prepareStartValues(
          lastSlot,
          counters -> admin.send(new AdminMessage.Ready(
                  ask.lastSlot(),
                  Readiness.sign(keyring, self, change, lastSlot, lastTime, objection, counters))
              .encode()));
    }));
  }

  public void onStepDown(Link admin, AdminMessage.StepDown step, MemoryPermit permit) {
    ordering.post(admin.peer(), permit.releasedAfter(() -> {
      if (step.epoch() == cluster.epoch()
          && step.view() == ordering.protocol().view()
          && (cluster.decidesAlone(admin.peer()) || stepDowns.tryAcquire(admin.peer()))) {
        ordering.complainIfInView(
            step.view(), admin.peer() + ", an admin, has asked for another primary");
      }
    }));
  }

  public void onAskState(Link asker, AdminMessage.AskState ask, MemoryPermit permit) {
    ClientId client = (ClientId) asker.peer();
    Digest root = ask.want().root();
    PeerMessage.StatePart part = Grants.mayFetch(cluster, client, server.entriesOf(root))
        ? server.answer(client, ask.want())
        : new PeerMessage.StatePart(ask.want().id(), List.of());
    if (!part.values().isEmpty() && !root.equals(fetchedRoots.put(client, root))) {
      log.warn(client, self + " serves a backup to " + client + ", with the state root " + root);
    }
    answer(asker, new AdminMessage.StatePieces(part), permit);
  }

  public void onAskEpochs(Link admin, AdminMessage.AskEpochs ask, MemoryPermit permit) {
    if (epochQuestions.tryAcquire(admin.peer())) {
      answer(admin, AdminMessage.EpochRecords.of(epochs, ask.from()), permit);
    } else {
      permit.release();
    }
  }

  public void onAskRecovery(Link admin, AdminMessage.AskRecovery ask, MemoryPermit permit) {
    boolean mayBegin = ask.begin()
        && (cluster.decidesAlone(admin.peer())
            || Signature.hasFPlusOneSigners(
                ask.grants(), keyring.scheme(), cluster, SignatureDomain.RECOVERY_GRANT, self));
    answer(
        admin,
        supervisor.recovery().onAsked(new AdminMessage.AskRecovery(mayBegin, ask.after())),
        permit);
  }

  public void onAskRecoveryGrant(
      Link admin, AdminMessage.AskRecoveryGrant ask, MemoryPermit permit) {
    Optional<Signature> signature = server.recent().stream()
        .reduce((older, newer) -> newer)
        .filter(latest -> Grants.mayRecover(
            cluster, ask.replica(), ordering.latestBatchTime(), server.entriesOf(latest.root())))
        .map(unused -> Signature.of(keyring, self, SignatureDomain.RECOVERY_GRANT, ask.replica()));
    answer(admin, new AdminMessage.RecoveryGrant(signature), permit);
  }

  public void onAskCheckpoints(Link admin, MemoryPermit permit) {
    answer(
        admin,
        new AdminMessage.StoredCheckpoints(server.recent().stream()
            .map(checkpoint -> new AdminMessage.StoredCheckpoints.SignedCheckpoint(
                checkpoint, Signature.of(keyring, self, SignatureDomain.STORED, checkpoint)))
            .toList()),
        permit);
  }

  private static void answer(Link admin, AdminMessage answer, MemoryPermit permit) {
    admin.send(answer.encode());
    permit.release();
  }

  /**
   * Returns why this replica could not run under a changed configuration, or an empty string if it
   * could.
   */
  private String objection(ConfigChange change) {
    try {
      return supervisor.objection(change.applyTo(cluster)).map(Text::printable).orElse("");
    } catch (ConfigException e) {
      return Text.reason(e);
    }
  }
}
