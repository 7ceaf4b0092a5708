package dev.tagma.internal.zyzzyva;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.SignedCheckpoints;
import dev.tagma.internal.zyzzyva.Message.Certificate;
import dev.tagma.internal.zyzzyva.Message.Confirm;
import dev.tagma.internal.zyzzyva.Message.Confirmed;
import dev.tagma.internal.zyzzyva.Message.NewView;
import dev.tagma.internal.zyzzyva.Message.ViewChange;
import dev.tagma.internal.zyzzyva.Message.ViewChangeBody;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The change to one new view. Each replica sends its VIEW-CHANGE to the new primary, computes the
 * base from the primary's NEW-VIEW, and broadcasts a CONFIRM for it. See section 4.3.3 of the
 * Zyzzyva dissertation (Kotla, 2008), and steps VC2 to VC5 of its appendix G.1.1.
 *
 * <p>A faulty primary can make several valid NEW-VIEWs. Each correct replica confirms only one
 * base, so at most one base gets a certificate.
 *
 * <p>The dissertation's Zyzzyva5 (section 4.4.1) changes view on 3f+1 VIEW-CHANGEs. Here it takes
 * n-f = 4f+1, because with fewer a request that completed on the fast path could be lost.
 */
final class ViewChanger {
  private static final int TICKS_PER_RESEND = 6;

  private final Host host;
  private final long view;
  private final ReplicaId primary;
  private final SignedCheckpoints<Message.Checkpoint> checkpoints;
  private final Certificate bestCertificate;

  /**
   * The VIEW-CHANGEs for this view, by signer. The primary accepts each only from its signer, and a
   * backup accepts them only from the primary.
   */
  private final Map<ReplicaId, ViewChange> viewChanges = new TreeMap<>();

  private final Map<ReplicaId, Confirm> confirms = new TreeMap<>();
  private @Nullable NewView newView;

  /**
   * The base that this replica has computed from the NEW-VIEW, or null until then. It never
   * changes, and the replica confirms it once it holds the base's batches.
   */
  private @Nullable HistorySegment base;

  private boolean resendIsDue = true;
  private long ticks;

  /**
   * Starts the change to a view.
   *
   * @param bestCertificate the highest commit certificate of the last view in which this replica
   *     was active. The replica keeps that view's history until it installs a new base
   */
  ViewChanger(
      Host host,
      long view,
      SignedCheckpoints<Message.Checkpoint> checkpoints,
      Certificate bestCertificate) {
    this.host = host;
    this.view = view;
    this.checkpoints = checkpoints;
    this.bestCertificate = bestCertificate;
    primary = host.cluster().primary(view);
  }

  Certificate bestCertificate() {
    return bestCertificate;
  }

  /**
   * Returns the log record of this replica's CONFIRM, or nothing if it has not confirmed a base for
   * this view.
   */
  Optional<LogRecord.OwnConfirm> ownConfirmRecord() {
    return Optional.ofNullable(base)
        .filter(unused -> hasConfirmed())
        .map(confirmed -> new LogRecord.OwnConfirm(view, confirmed));
  }

  /** Replays this replica's CONFIRM from the log. A record of another view is ignored. */
  void replay(LogRecord.OwnConfirm record) {
    if (record.view() == view) {
      base = record.base();
      onConfirm(Confirm.sign(host.keyring(), host.self(), base.tip(view)));
    }
  }

  void onViewChange(ReplicaId from, ViewChange viewChange) {
    ReplicaId signer = viewChange.signature().signer();
    if (viewChange.body().view() == view
        && from.equals(isPrimary() ? signer : primary)
        && base == null) {
      viewChanges.put(signer, viewChange);
    }
  }

  void onNewView(ReplicaId from, NewView offered) {
    if (offered.view() == view && from.equals(primary) && base == null) {
      newView = offered;
    }
  }

  void onConfirm(Confirm confirm) {
    if (confirm.base().view() == view) {
      confirms.putIfAbsent(confirm.signature().signer(), confirm);
    }
  }

  void onTick() {
    resendIsDue |= ++ticks % TICKS_PER_RESEND == 0;
  }

  /**
   * Takes the view change as far as the messages so far allow. Returns the view's first certificate
   * once n-f replicas have confirmed the base that this replica computed.
   */
  Optional<Confirmed> advance() {
    if (resendIsDue) {
      resendIsDue = false;
      sendOwnMessages();
    }
    if (isPrimary() && base == null && viewChanges.size() >= host.cluster().quorum()) {
      newView = new NewView(
          view,
          viewChanges.values().stream()
              .limit(host.cluster().quorum())
              .map(ViewChange::digest)
              .toList());
      sendNewView();
    }
    if (base == null) {
      base = computeBase();
    }
    if (base == null) {
      return Optional.empty();
    }
    Position end = base.tip(view);
    if (!hasConfirmed() && host.batches().log(base).isPresent()) {
      host.log().write(new LogRecord.OwnConfirm(view, base));
      Confirm confirm = Confirm.sign(host.keyring(), host.self(), end);
      onConfirm(confirm);
      host.network().broadcast(confirm);
    }
    List<Signature> matching = confirms.values().stream()
        .filter(confirm -> confirm.base().equals(end))
        .map(Confirm::signature)
        .toList();
    return matching.size() >= host.cluster().quorum()
        ? Optional.of(new Confirmed(view, base, matching))
        : Optional.empty();
  }

  /**
   * Sends or resends this replica's messages of the view change: its VIEW-CHANGE, its NEW-VIEW if
   * it is the primary, and its CONFIRM.
   */
  private void sendOwnMessages() {
    // A stable checkpoint of this view shows that the view has begun already. A VIEW-CHANGE would
    // have to cite that checkpoint, and one that cites its own view is invalid.
    if (base == null && checkpoints.stableView() < view) {
      ViewChange own = new ViewChangeBody(
              view, checkpoints.certificate(), bestCertificate, checkpoints.historyAfterStable())
          .sign(host.keyring(), host.self());
      if (isPrimary()) {
        onViewChange(primary, own);
      } else {
        host.network().send(primary, own);
      }
    }
    if (isPrimary()) {
      sendNewView();
    }
    Optional.ofNullable(confirms.get(host.self())).ifPresent(host.network()::broadcast);
  }

  /**
   * Broadcasts the NEW-VIEW, if there is one, after the VIEW-CHANGEs that it names. Those are sent
   * one by one, since together they may not fit in a message.
   */
  private void sendNewView() {
    if (newView != null) {
      viewChangesNamedBy(newView).forEach(host.network()::broadcast);
      host.network().broadcast(newView);
    }
  }

  /**
   * Computes the base from the VIEW-CHANGEs that the NEW-VIEW names, and adopts their highest
   * stable checkpoint. Returns null unless this replica holds exactly n-f named VIEW-CHANGEs.
   */
  private @Nullable HistorySegment computeBase() {
    List<ViewChange> named = newView == null ? List.of() : viewChangesNamedBy(newView);
    if (named.size() != host.cluster().quorum()) {
      return null;
    }
    named.forEach(each -> each.body().checkpoint().ifPresent(checkpoints::accept));
    return NewViewSelector.selectBase(
        host.cluster(), named.stream().map(ViewChange::body).toList());
  }

  private List<ViewChange> viewChangesNamedBy(NewView message) {
    return viewChanges.values().stream()
        .filter(each -> message.viewChanges().contains(each.digest()))
        .toList();
  }

  private boolean hasConfirmed() {
    return confirms.containsKey(host.self());
  }

  private boolean isPrimary() {
    return primary.equals(host.self());
  }
}
