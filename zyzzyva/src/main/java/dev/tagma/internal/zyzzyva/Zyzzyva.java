package dev.tagma.internal.zyzzyva;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.SignedCheckpoints;
import dev.tagma.internal.zyzzyva.Message.Certificate;
import dev.tagma.internal.zyzzyva.Message.Checkpoint;
import dev.tagma.internal.zyzzyva.Message.Confirm;
import dev.tagma.internal.zyzzyva.Message.Confirmed;
import dev.tagma.internal.zyzzyva.Message.FillHole;
import dev.tagma.internal.zyzzyva.Message.Misbehaviour;
import dev.tagma.internal.zyzzyva.Message.NewView;
import dev.tagma.internal.zyzzyva.Message.Order;
import dev.tagma.internal.zyzzyva.Message.Progress;
import dev.tagma.internal.zyzzyva.Message.Stable;
import dev.tagma.internal.zyzzyva.Message.ViewChange;
import dev.tagma.internal.zyzzyva.Message.Vote;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.BinaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The Zyzzyva or Zyzzyva5 protocol at one replica. It replays the log, passes each event to
 * {@link NormalCase}, {@link ViewChanger}, {@link Resender} or the checkpoints, and moves the
 * replica from one view to the next. See section 4.3 of the Zyzzyva dissertation (Kotla, 2008).
 */
final class Zyzzyva implements Protocol<Message> {
  private final Host host;
  private final SignedCheckpoints<Message.Checkpoint> checkpoints;
  private final Resender resender;
  /** The latest view that this replica has entered. It may not be active in that view yet. */
  private long view;

  /**
   * The base of the last view in which this replica was active, with the n-f CONFIRMs that prove
   * it.
   */
  private Confirmed installedBase;

  /**
   * The base of the view that this replica is changing to, with the n-f CONFIRMs that prove it,
   * while the base's batches are being fetched. It is null at other times.
   */
  private @Nullable Confirmed pendingBase;

  /**
   * The last proof of misbehaviour on which this replica left a view, or null if there is none. It
   * is resent during the change to the next view.
   */
  private @Nullable Misbehaviour misbehaviour;

  /**
   * The normal case of the current view, or null during a view change. Exactly one of
   * {@code normalCase} and {@code viewChanger} is not null.
   */
  private @Nullable NormalCase normalCase;

  /** The change to the current view, or null once this replica is active in that view. */
  private @Nullable ViewChanger viewChanger;

  Zyzzyva(Host host, List<Bytes> records) {
    this.host = host;
    checkpoints = new SignedCheckpoints<>(
        host,
        Checkpoint::new,
        certificate -> new LogRecord.RetainedMessage(new Stable(certificate)));
    resender = new Resender(host.network(), checkpoints);
    List<LogRecord> logRecords =
        records.stream().map(record -> Decoder.decode(record, LogRecord::read)).toList();
    retainedMessages(logRecords, Stable.class).map(Stable::certificate).forEach(checkpoints::apply);
    installedBase = retainedMessages(logRecords, Confirmed.class)
        .reduce(Confirmed.ofFirstView(host.cluster()), (earlier, later) -> later);
    misbehaviour = retainedMessages(logRecords, Misbehaviour.class)
        .reduce((earlier, later) -> later)
        .orElse(null);
    Certificate bestCertificate = retainedMessages(logRecords, Certificate.class)
        .filter(certificate -> certificate.view() == installedBase.view())
        .reduce(
            installedBase.certificate(),
            BinaryOperator.maxBy(Comparator.comparingLong(Certificate::slot)));
    view = ofType(logRecords, LogRecord.ViewEntered.class)
        .mapToLong(LogRecord.ViewEntered::view)
        .reduce(installedBase.view(), Math::max);
    if (view == installedBase.view()) {
      normalCase = new NormalCase(host, checkpoints, bestCertificate);
      retainedMessages(logRecords, Order.class).forEach(normalCase::replay);
    } else {
      viewChanger = new ViewChanger(host, view, checkpoints, bestCertificate);
      ofType(logRecords, LogRecord.OwnConfirm.class).forEach(viewChanger::replay);
    }
    enterView(checkpoints.stableView());
  }

  @Override
  public Checker<Message> checker() {
    return new MessageChecker(host.keyring());
  }

  @Override
  public void onMessage(ReplicaId from, Message message) {
    if (message instanceof Checkpoint checkpoint) {
      checkpoints.receive(checkpoint.statement(), checkpoint.signature());
    } else if (message instanceof Stable stable) {
      checkpoints.accept(stable.certificate());
    } else if (message instanceof Progress progress) {
      resender.onProgress(from, progress, progress(), installedBase, normalCase);
    } else if (message instanceof Confirmed certificate) {
      onConfirmed(certificate);
    } else if (message instanceof Misbehaviour proof) {
      onMisbehaviour(proof);
    } else if (normalCase != null) {
      onNormalCaseMessage(from, message, normalCase);
    } else {
      onViewChangeMessage(from, message, requireNonNull(viewChanger));
    }
    // If the stable checkpoint is of a later view, that view has begun, so this replica joins it.
    enterView(checkpoints.stableView());
  }

  @Override
  public void onTick() {
    List<Message> pending = new ArrayList<>();
    if (normalCase != null) {
      normalCase.onTick();
      normalCase.pendingVote().ifPresent(pending::add);
      checkpoints.sent().ifPresent(pending::add);
    } else {
      requireNonNull(viewChanger).onTick();
      lastMisbehaviour().ifPresent(pending::add);
    }
    resender.onTick(progress(), pending);
  }

  @Override
  public void onCheckpoint(CheckpointId checkpoint) {
    checkpoints.onOwnCheckpoint(checkpoint);
  }

  @Override
  public void onSlowPathRequested(long slot) {
    if (normalCase != null) {
      normalCase.onAsked(slot);
    }
  }

  @Override
  public void onComplaints(long firstOpenView) {
    enterView(firstOpenView);
  }

  @Override
  public void advance() {
    if (viewChanger != null && pendingBase == null) {
      viewChanger.advance().ifPresent(this::onConfirmed);
    }
    install();
    if (normalCase != null) {
      normalCase.advance();
    }
  }

  @Override
  public long view() {
    return view;
  }

  @Override
  public boolean isActive() {
    return normalCase != null;
  }

  @Override
  public void logAgain() {
    Stream.of(
            checkpoints.certificate().map(Stable::new),
            Optional.of(installedBase.above(checkpoints.stableSlot())),
            Optional.of(bestCertificate()),
            lastMisbehaviour(),
            Optional.ofNullable(normalCase).flatMap(NormalCase::lastOrder))
        .flatMap(Optional::stream)
        .forEach(message -> host.log().writeLazily(new LogRecord.RetainedMessage(message)));
    Optional.ofNullable(viewChanger)
        .flatMap(ViewChanger::ownConfirmRecord)
        .ifPresent(host.log()::writeLazily);
    host.log().write(new LogRecord.ViewEntered(view));
  }

  private void onNormalCaseMessage(ReplicaId from, Message message, NormalCase current) {
    if (message instanceof Order order) {
      current.onOrder(order).ifPresent(this::onMisbehaviour);
    } else if (message instanceof Vote vote) {
      current.onVote(vote);
    } else if (message instanceof Certificate certificate) {
      current.onCertificate(certificate);
    } else if (message instanceof FillHole hole) {
      resender.onFillHole(from, hole, current);
    }
  }

  private static void onViewChangeMessage(ReplicaId from, Message message, ViewChanger current) {
    if (message instanceof ViewChange viewChange) {
      current.onViewChange(from, viewChange);
    } else if (message instanceof NewView newView) {
      current.onNewView(from, newView);
    } else if (message instanceof Confirm confirm) {
      current.onConfirm(confirm);
    }
  }

  /**
   * Leaves the current view and starts the change to {@code laterView}, unless this replica has
   * entered that view or a higher one already. The caller must have evidence that all views before
   * {@code laterView} are over.
   */
  private void enterView(long laterView) {
    if (laterView > view) {
      view = laterView;
      viewChanger = new ViewChanger(host, view, checkpoints, bestCertificate());
      normalCase = null;
      pendingBase = null;
      host.log().write(new LogRecord.ViewEntered(view));
    }
  }

  private void onMisbehaviour(Misbehaviour proof) {
    long accusedView = proof.one().view();
    // The proof counts only for the view in which this replica is active. A Byzantine replica can
    // sign two ORDERs for any future view that it would lead, and must not be able to move the
    // cluster there.
    if (accusedView == view && isActive()) {
      host.reports()
          .warn(host.cluster().primary(accusedView) + " has signed two orders for one slot of view "
              + accusedView + ". It is faulty");
      misbehaviour = proof;
      host.log().write(new LogRecord.RetainedMessage(proof));
      host.network().broadcast(proof);
      enterView(accusedView + 1);
    }
  }

  /**
   * Joins a view whose base n-f replicas have confirmed, unless this replica has left that view,
   * and starts to install the base. It does so even if it had confirmed a different base.
   */
  private void onConfirmed(Confirmed certificate) {
    enterView(certificate.view());
    // A base that starts above this replica's stable checkpoint cannot be installed, and is
    // ignored. Peers resend it in answer to a progress report, together with their stable
    // checkpoint.
    if (viewChanger != null
        && pendingBase == null
        && certificate.view() == view
        && certificate.base().start() <= checkpoints.stableSlot()) {
      pendingBase = certificate;
      host.network().broadcast(certificate);
      // Installs the base at once, because the view's first ORDER may be the very next message.
      install();
    }
  }

  /**
   * Installs the pending base, if its batches have arrived, and makes this replica active in the
   * view. Until then, the replica keeps its old history and commit certificate, and would report
   * those in a further view change.
   */
  private void install() {
    if (pendingBase != null
        && host.historyWriter()
            .installBase(view, pendingBase.base(), new LogRecord.RetainedMessage(pendingBase))) {
      installedBase = pendingBase;
      pendingBase = null;
      viewChanger = null;
      normalCase = new NormalCase(host, checkpoints, installedBase.certificate());
    }
  }

  private Certificate bestCertificate() {
    return normalCase == null
        ? requireNonNull(viewChanger).bestCertificate()
        : normalCase.bestCertificate();
  }

  /**
   * Returns the proof of misbehaviour that ended the view just before the current one, if that view
   * ended on a proof.
   */
  private Optional<Misbehaviour> lastMisbehaviour() {
    return Optional.ofNullable(misbehaviour).filter(proof -> proof.one().view() + 1 == view);
  }

  private Progress progress() {
    CheckpointId stable = checkpoints.stable();
    return normalCase == null
        ? new Progress(new Position(view, stable.slot(), stable.history()), false, 0, stable.slot())
        : new Progress(
            normalCase.ordered(), true, normalCase.bestCertificate().slot(), stable.slot());
  }

  private static <T> Stream<T> ofType(List<?> all, Class<T> kind) {
    return all.stream().filter(kind::isInstance).map(kind::cast);
  }

  private static <T> Stream<T> retainedMessages(List<LogRecord> logRecords, Class<T> kind) {
    return ofType(
        ofType(logRecords, LogRecord.RetainedMessage.class)
            .map(LogRecord.RetainedMessage::message)
            .toList(),
        kind);
  }
}
