package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.crypto.Signature;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Collects signed CHECKPOINT messages, and makes a checkpoint stable once n-f replicas have signed
 * the same statement. That also makes the checkpoint's slot final. PBFT and Zyzzyva share this
 * class.
 *
 * <p>Under PBFT a replica signs only for a committed slot, which no view change can undo, so every
 * statement names view 0. See section 4.4 of the PBFT paper (Castro and Liskov, 2002), which uses
 * MACs in place of signatures. Under Zyzzyva a CHECKPOINT amounts to a local commit in one view
 * that also names a state root. See section 4.3.1 of Kotla's dissertation xBFT (2008), which needs
 * only f+1 messages.
 *
 * <p>A witness has no state, and cannot compute a root. It signs a checkpoint that f+1 executors
 * have signed, once it holds a certificate for that history. Any n-f signers include f+1 executors,
 * so a correct executor has computed the root and holds the state.
 *
 * @param <M> the type of the protocol's messages
 */
public final class SignedCheckpoints<M extends Encodable> {
  /**
   * How many CHECKPOINTs are kept from each sender. A correct replica announces one slot at a time,
   * but its next CHECKPOINT may arrive before another replica's CHECKPOINT for the previous slot.
   */
  private static final int SLOTS_PER_SENDER = 3;

  private record SignedStatement(CheckpointStatement statement, Signature signature) {}

  private final Host host;
  private final BiFunction<CheckpointStatement, Signature, M> toMessage;
  private final Function<CheckpointCertificate, Encodable> toLogRecord;
  /** The CHECKPOINTs above the stable checkpoint, by sender and then by slot. */
  private final Map<ReplicaId, NavigableMap<Long, SignedStatement>> received = new TreeMap<>();

  private @Nullable CheckpointCertificate certificate;

  /**
   * The highest stable checkpoint. Before the epoch's first one, it has the slot and history hash
   * at which the epoch starts, and a dummy state root.
   */
  private CheckpointId stable;

  /**
   * The checkpoint that this replica will sign next: its own latest, or on a witness the one that
   * f+1 executors have signed.
   */
  private @Nullable CheckpointId nextToSign;

  /** On a witness, the view in which the executors signed {@link #nextToSign}. */
  private long nextToSignView;

  private @Nullable SignedStatement sent;

  /**
   * Creates the collector for one protocol.
   *
   * @param toMessage wraps a signed statement in the protocol's CHECKPOINT message
   * @param toLogRecord wraps a checkpoint certificate in the protocol's log record
   */
  public SignedCheckpoints(
      Host host,
      BiFunction<CheckpointStatement, Signature, M> toMessage,
      Function<CheckpointCertificate, Encodable> toLogRecord) {
    this.host = host;
    this.toMessage = toMessage;
    this.toLogRecord = toLogRecord;
    stable = new CheckpointId(
        host.cluster().startSlot(),
        host.cluster().startHistory(),
        host.cluster().digest());
  }

  public CheckpointId stable() {
    return stable;
  }

  public long stableSlot() {
    return stable.slot();
  }

  /**
   * Returns the view that the stable checkpoint's certificate names, or 0 if there is no
   * certificate. A quorum has signed in that view, so the view is known to have begun.
   */
  public long stableView() {
    return certificate == null ? 0 : certificate.statement().view();
  }

  /**
   * Returns the certificate of the stable checkpoint, or empty before the epoch's first stable
   * checkpoint.
   */
  public Optional<CheckpointCertificate> certificate() {
    return Optional.ofNullable(certificate);
  }

  /**
   * Returns the last slot of the window, which is the highest slot that this replica may log or
   * vote on. It is the high water mark of the PBFT paper, section 4.4.
   */
  public long windowEnd() {
    return stableSlot() + host.cluster().checkpointInterval().window();
  }

  /**
   * Returns whether this replica's history passes through the stable checkpoint. If not, the
   * replica must catch up first.
   */
  public boolean liesOnHistory() {
    return host.history().passesThrough(stable.slot(), stable.history());
  }

  /**
   * Returns the history after the stable checkpoint. The segment is empty if the history does not
   * pass through that checkpoint.
   */
  public HistorySegment historyAfterStable() {
    return liesOnHistory()
        ? host.history().above(stable.slot())
        : new HistorySegment(stable.slot(), stable.history(), List.of());
  }

  /**
   * Returns this replica's last CHECKPOINT, for resending. The result is empty once that slot or a
   * later one is stable.
   */
  public Optional<M> sent() {
    return Optional.ofNullable(sent)
        .filter(own -> own.statement().checkpoint().slot() > stableSlot())
        .map(own -> toMessage.apply(own.statement(), own.signature()));
  }

  /** Records a checkpoint that this replica has computed, for {@link #announce} to sign. */
  public void onOwnCheckpoint(CheckpointId checkpoint) {
    nextToSign = checkpoint;
    compareRoots();
  }

  /**
   * Signs and broadcasts CHECKPOINT for the next checkpoint, at most once in each view. The
   * checkpoint must lie on the history, and execution must have passed its slot. That holds for a
   * witness too, which could otherwise still answer a one-round read from an earlier slot.
   *
   * @param committed the last slot that has committed (PBFT), or that has a commit certificate of
   *     {@code view} (Zyzzyva). No checkpoint after it is signed
   */
  public void announce(long view, long committed) {
    if (nextToSign == null
        || nextToSign.slot() <= stableSlot()
        || nextToSign.slot() > Math.min(committed, host.execution().executed())
        || !host.history().passesThrough(nextToSign.slot(), nextToSign.history())) {
      return;
    }
    CheckpointStatement statement = new CheckpointStatement(view, nextToSign);
    if (sent == null || !sent.statement().equals(statement)) {
      Signature own = statement.sign(host.keyring(), host.self());
      sent = new SignedStatement(statement, own);
      host.network().broadcast(toMessage.apply(statement, own));
      receive(statement, own);
    }
  }

  /**
   * Counts a CHECKPOINT whose signature has been checked, and makes its checkpoint stable if it
   * completes a quorum.
   */
  public void receive(CheckpointStatement statement, Signature signature) {
    CheckpointId checkpoint = statement.checkpoint();
    ReplicaId sender = signature.signer();
    NavigableMap<Long, SignedStatement> fromSender =
        received.computeIfAbsent(sender, unused -> new TreeMap<>());
    // Only a sender's latest view counts. Its CHECKPOINTs of earlier views may belong to histories
    // that a view change has dropped.
    if (checkpoint.slot() <= stableSlot()
        || fromSender.values().stream()
            .anyMatch(old -> old.statement().view() > statement.view())) {
      return;
    }
    fromSender.values().removeIf(old -> old.statement().view() < statement.view());
    fromSender.put(checkpoint.slot(), new SignedStatement(statement, signature));
    if (fromSender.size() > SLOTS_PER_SENDER) {
      fromSender.pollFirstEntry();
    }
    compareRoots();
    List<Signature> matching = received.values().stream()
        .map(bySlot -> bySlot.get(checkpoint.slot()))
        .filter(other -> other != null && other.statement().equals(statement))
        .map(SignedStatement::signature)
        .toList();
    if (matching.size() >= host.cluster().quorum()) {
      accept(new CheckpointCertificate(statement, matching));
    } else if (host.cluster().isWitness(host.self())
        && countExecutors(matching) > host.cluster().f()
        && statement.view() >= nextToSignView) {
      nextToSign = checkpoint;
      nextToSignView = statement.view();
    }
  }

  /**
   * Logs and adopts a checked certificate, if it is for a later slot than the stable checkpoint's.
   */
  public void accept(CheckpointCertificate offered) {
    if (offered.statement().checkpoint().slot() > stableSlot()) {
      host.log().write(toLogRecord.apply(offered));
      apply(offered);
    }
  }

  /**
   * Adopts a certificate without logging it, as during replay. A certificate at or before the
   * stable checkpoint is ignored.
   */
  public void apply(CheckpointCertificate offered) {
    if (offered.statement().checkpoint().slot() > stableSlot()) {
      certificate = offered;
      stable = offered.statement().checkpoint();
      received.values().forEach(bySlot -> bySlot.headMap(stableSlot(), true).clear());
      host.historyWriter().stabilize(stable);
    }
  }

  /**
   * Reports the peers whose state root differs from this replica's. A witness has no root of its
   * own to compare.
   */
  private void compareRoots() {
    CheckpointId own = nextToSign;
    if (own != null && !host.cluster().isWitness(host.self())) {
      RootComparison.report(
          host,
          own,
          peer -> Optional.ofNullable(received.get(peer))
              .map(bySlot -> bySlot.get(own.slot()))
              .map(signed -> signed.statement().checkpoint()));
    }
  }

  private long countExecutors(List<Signature> signatures) {
    return signatures.stream()
        .filter(each -> !host.cluster().isWitness(each.signer()))
        .count();
  }
}
