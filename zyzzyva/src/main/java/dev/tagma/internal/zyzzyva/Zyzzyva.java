package dev.tagma.internal.zyzzyva;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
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
 * Zyzzyva's events, each passed to the part that it concerns, and the steps from one view to the
 * next.
 */
final class Zyzzyva implements Protocol<Message> {
  private final Host host;
  private final SignedCheckpoints<Message.Checkpoint> checkpoints;
  private final Resender resender;
  private long view;

  /** The first certificate of the last view in which this replica was active. */
  private Confirmed installed;

  /** That of the view that it is changing to, until the base's batches are here. */
  private @Nullable Confirmed confirmed;

  /** Why it left the view before this one, if not for complaints. */
  private @Nullable Misbehaviour misbehaviour;

  /** Exactly one of these two is there. */
  private @Nullable NormalCase normalCase;

  private @Nullable ViewChanger changer;

  Zyzzyva(Host host, List<Bytes> records) {
    this.host = host;
    checkpoints =
        new SignedCheckpoints<>(host, Checkpoint::new, proof -> new Entry.Kept(new Stable(proof)));
    resender = new Resender(host, checkpoints);
    List<Entry> entries =
        records.stream().map(record -> Decoder.decode(record, Entry::read)).toList();
    kept(entries, Stable.class).map(Stable::proof).forEach(checkpoints::apply);
    installed = kept(entries, Confirmed.class)
        .reduce(Confirmed.ofFirstView(host.cluster()), (earlier, later) -> later);
    misbehaviour =
        kept(entries, Misbehaviour.class).reduce((earlier, later) -> later).orElse(null);
    Certificate best = kept(entries, Certificate.class)
        .filter(certificate -> certificate.view() == installed.view())
        .reduce(
            installed.certificate(),
            BinaryOperator.maxBy(Comparator.comparingLong(Certificate::slot)));
    view = only(entries, Entry.Entered.class)
        .mapToLong(Entry.Entered::view)
        .reduce(installed.view(), Math::max);
    if (view == installed.view()) {
      normalCase = new NormalCase(host, checkpoints, best);
      kept(entries, Order.class).forEach(normalCase::recover);
    } else {
      changer = new ViewChanger(host, view, checkpoints, best);
      only(entries, Entry.Confirming.class).forEach(changer::recover);
    }
    enter(checkpoints.stableView());
  }

  @Override
  public Checker<Message> checker() {
    return new MessageChecker(host.keyring());
  }

  @Override
  public void onMessage(ReplicaId from, Message message) {
    if (message instanceof Checkpoint checkpoint) {
      checkpoints.receive(checkpoint.claim(), checkpoint.signature());
    } else if (message instanceof Stable stable) {
      checkpoints.accept(stable.proof());
    } else if (message instanceof Progress progress) {
      resender.onProgress(from, progress, progress(), installed, normalCase);
    } else if (message instanceof Confirmed certificate) {
      onConfirmed(certificate);
    } else if (message instanceof Misbehaviour proof) {
      onMisbehaviour(proof);
    } else if (normalCase != null) {
      inView(from, message, normalCase);
    } else {
      betweenViews(from, message, requireNonNull(changer));
    }
    enter(checkpoints.stableView());
  }

  @Override
  public void onTick() {
    List<Message> open = new ArrayList<>();
    if (normalCase != null) {
      normalCase.onTick();
      normalCase.openVote().ifPresent(open::add);
      checkpoints.sent().ifPresent(open::add);
    } else {
      requireNonNull(changer).onTick();
      lastMisbehaviour().ifPresent(open::add);
    }
    resender.onTick(progress(), open);
  }

  @Override
  public void onCheckpoint(Snapshot checkpoint) {
    checkpoints.onOwn(checkpoint);
  }

  @Override
  public void onAsked(long slot) {
    if (normalCase != null) {
      normalCase.onAsked(slot);
    }
  }

  @Override
  public void onComplaints(long firstOpenView) {
    enter(firstOpenView);
  }

  @Override
  public void advance() {
    if (changer != null && confirmed == null) {
      changer.advance().ifPresent(this::onConfirmed);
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
            checkpoints.proof().map(Stable::new),
            Optional.of(installed.above(checkpoints.stableSlot())),
            Optional.of(best()),
            lastMisbehaviour(),
            Optional.ofNullable(normalCase).flatMap(NormalCase::lastOrder))
        .flatMap(Optional::stream)
        .forEach(message -> host.logLazily(new Entry.Kept(message)));
    Optional.ofNullable(changer).flatMap(ViewChanger::confirming).ifPresent(host::logLazily);
    host.log(new Entry.Entered(view));
  }

  private void inView(ReplicaId from, Message message, NormalCase current) {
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

  private static void betweenViews(ReplicaId from, Message message, ViewChanger current) {
    if (message instanceof ViewChange viewChange) {
      current.onViewChange(from, viewChange);
    } else if (message instanceof NewView newView) {
      current.onNewView(from, newView);
    } else if (message instanceof Confirm confirm) {
      current.onConfirm(confirm);
    }
  }

  /** Leaves the view for a later one. The caller has evidence that all before that one are over. */
  private void enter(long later) {
    if (later > view) {
      view = later;
      changer = new ViewChanger(host, view, checkpoints, best());
      normalCase = null;
      confirmed = null;
      host.log(new Entry.Entered(view));
    }
  }

  private void onMisbehaviour(Misbehaviour proof) {
    long faulty = proof.one().view();
    // A replica can sign two orders for any view that it would lead, so the proof counts only in a
    // view that has begun.
    if (faulty == view && isActive()) {
      host.warn(host.cluster().primary(faulty) + " has signed two orders for one slot of view "
          + faulty + ". It is faulty");
      misbehaviour = proof;
      host.log(new Entry.Kept(proof));
      host.broadcast(proof);
      enter(faulty + 1);
    }
  }

  private void onConfirmed(Confirmed certificate) {
    enter(certificate.view());
    // One whose batches begin above the stable checkpoint is resent, and with it the checkpoint.
    if (changer != null
        && confirmed == null
        && certificate.view() == view
        && certificate.base().start() <= checkpoints.stableSlot()) {
      confirmed = certificate;
      host.broadcast(certificate);
      // At once, since the view's first ORDER may be the next message.
      install();
    }
  }

  /** Until this succeeds, the old log and its certificate stand. */
  private void install() {
    if (confirmed != null && host.install(confirmed.base(), new Entry.Kept(confirmed))) {
      installed = confirmed;
      confirmed = null;
      changer = null;
      normalCase = new NormalCase(host, checkpoints, installed.certificate());
    }
  }

  private Certificate best() {
    return normalCase == null ? requireNonNull(changer).best() : normalCase.best();
  }

  private Optional<Misbehaviour> lastMisbehaviour() {
    return Optional.ofNullable(misbehaviour).filter(proof -> proof.one().view() + 1 == view);
  }

  private Progress progress() {
    Snapshot stable = checkpoints.stable();
    return normalCase == null
        ? new Progress(new Position(view, stable.slot(), stable.history()), false, 0, stable.slot())
        : new Progress(normalCase.ordered(), true, normalCase.best().slot(), stable.slot());
  }

  private static <T> Stream<T> only(List<?> all, Class<T> kind) {
    return all.stream().filter(kind::isInstance).map(kind::cast);
  }

  private static <T> Stream<T> kept(List<Entry> entries, Class<T> kind) {
    return only(only(entries, Entry.Kept.class).map(Entry.Kept::message).toList(), kind);
  }
}
