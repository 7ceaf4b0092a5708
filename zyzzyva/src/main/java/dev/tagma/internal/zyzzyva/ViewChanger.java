package dev.tagma.internal.zyzzyva;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.SignedCheckpoints;
import dev.tagma.internal.protocol.Trail;
import dev.tagma.internal.zyzzyva.Message.Certificate;
import dev.tagma.internal.zyzzyva.Message.Confirm;
import dev.tagma.internal.zyzzyva.Message.Confirmed;
import dev.tagma.internal.zyzzyva.Message.NewView;
import dev.tagma.internal.zyzzyva.Message.Shown;
import dev.tagma.internal.zyzzyva.Message.ViewChange;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The way into one view: VIEW-CHANGE to its primary, NEW-VIEW from it, and a round of CONFIRMs. A
 * faulty primary can make several valid NEW-VIEWs, but each replica confirms one base, so only one
 * gets a certificate.
 */
final class ViewChanger {
  private static final int TICKS_PER_RESEND = 6;

  private final Host host;
  private final long view;
  private final ReplicaId primary;
  private final SignedCheckpoints<Message.Checkpoint> checkpoints;
  private final Certificate best;

  /** The primary takes these from their signers, and the others from the primary. */
  private final Map<ReplicaId, ViewChange> viewChanges = new TreeMap<>();

  private final Map<ReplicaId, Confirm> confirms = new TreeMap<>();
  private @Nullable NewView newView;

  /** The base that it confirms, once it holds the batches. */
  private @Nullable Trail base;

  private boolean resendIsDue = true;
  private long ticks;

  /**
   * Begins with the best certificate of the last view in which this replica was active, whose log
   * it still has.
   */
  ViewChanger(
      Host host, long view, SignedCheckpoints<Message.Checkpoint> checkpoints, Certificate best) {
    this.host = host;
    this.view = view;
    this.checkpoints = checkpoints;
    this.best = best;
    primary = host.cluster().primary(view);
  }

  Certificate best() {
    return best;
  }

  /** Returns the record of what it has confirmed. */
  Optional<Entry.Confirming> confirming() {
    return Optional.ofNullable(base)
        .filter(unused -> hasConfirmed())
        .map(confirmed -> new Entry.Confirming(view, confirmed));
  }

  void recover(Entry.Confirming record) {
    if (record.view() == view) {
      base = record.base();
      onConfirm(Confirm.sign(host.keyring(), host.self(), base.tip(view)));
    }
  }

  void onViewChange(ReplicaId from, ViewChange viewChange) {
    ReplicaId signer = viewChange.signature().signer();
    if (viewChange.shown().view() == view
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

  /** Does all that it can, and returns the view's first certificate if it has one. */
  Optional<Confirmed> advance() {
    if (resendIsDue) {
      resendIsDue = false;
      speak();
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
    if (!hasConfirmed() && host.hold(base).isPresent()) {
      host.log(new Entry.Confirming(view, base));
      Confirm confirm = Confirm.sign(host.keyring(), host.self(), end);
      onConfirm(confirm);
      host.broadcast(confirm);
    }
    List<Signature> equal = confirms.values().stream()
        .filter(confirm -> confirm.base().equals(end))
        .map(Confirm::signature)
        .toList();
    return equal.size() >= host.cluster().quorum()
        ? Optional.of(new Confirmed(view, base, equal))
        : Optional.empty();
  }

  private void speak() {
    // After a checkpoint of this view, the view has begun, and a VIEW-CHANGE would have to cite
    // that.
    if (base == null && checkpoints.stableView() < view) {
      ViewChange own = new Shown(view, checkpoints.proof(), best, checkpoints.log())
          .sign(host.keyring(), host.self());
      if (isPrimary()) {
        onViewChange(primary, own);
      } else {
        host.send(primary, own);
      }
    }
    if (isPrimary()) {
      sendNewView();
    }
    Optional.ofNullable(confirms.get(host.self())).ifPresent(host::broadcast);
  }

  /** The VIEW-CHANGEs go one by one, since together they may not fit in a message. */
  private void sendNewView() {
    if (newView != null) {
      named(newView).forEach(host::broadcast);
      host.broadcast(newView);
    }
  }

  private @Nullable Trail computeBase() {
    List<ViewChange> named = newView == null ? List.of() : named(newView);
    if (named.size() != host.cluster().quorum()) {
      return null;
    }
    named.forEach(each -> each.shown().checkpoint().ifPresent(checkpoints::accept));
    return BaseChoice.choose(
        host.cluster(), named.stream().map(ViewChange::shown).toList());
  }

  private List<ViewChange> named(NewView naming) {
    return viewChanges.values().stream()
        .filter(each -> naming.viewChanges().contains(each.digest()))
        .toList();
  }

  private boolean hasConfirmed() {
    return confirms.containsKey(host.self());
  }

  private boolean isPrimary() {
    return primary.equals(host.self());
  }
}
