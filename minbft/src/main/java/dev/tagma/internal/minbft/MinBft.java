package dev.tagma.internal.minbft;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.Message.Checkpoint;
import dev.tagma.internal.minbft.Message.CheckpointCertificate;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.ConfirmCertificate;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.minbft.StreamMessage.NewView;
import dev.tagma.internal.minbft.StreamMessage.Vote;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.StreamRules;
import dev.tagma.internal.protocol.TrustedCounter;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * One replica's state machine for MinBFT or MinZyzzyva, the protocols of sections 4 and 5 of the
 * MinBFT paper (Veronese et al., 2013). It passes each event to {@link NormalCase},
 * {@link ViewChanger}, {@link MinBftCheckpoints} or {@link Resender}, and moves the replica from
 * one view to the next.
 */
final class MinBft implements Protocol<Message> {
  private final Host host;
  private final PersistentState state;
  private final Streams streams;
  private final MinBftCheckpoints checkpoints;
  private final Resender resender;
  private final MinBftStreamRules streamRules;
  private final MessageChecker checker;
  /**
   * The replicas that have certified two bundles with one counter value. The alarm is raised once
   * for each.
   */
  private final Set<ReplicaId> clonedCounterOwners = new HashSet<>();
  /** Each stream's proven truncation point at the previous {@link #onTick}, by replica id. */
  private List<Long> truncationPointsAtLastTick;

  private long view;
  private NormalCase normalCase;

  /**
   * The view change into the current view, or null once this replica holds that view's confirm
   * certificate.
   */
  private @Nullable ViewChanger viewChanger;

  /** Rebuilds the protocol's state by replaying its log records, and opens the USIG. */
  MinBft(Host host, TrustedCounter counter, List<Bytes> records) {
    this.host = host;
    state = PersistentState.empty(host, counter);
    streams = state.streams();
    checkpoints = state.checkpoints();
    resender = new Resender(host, state);
    streamRules = new MinBftStreamRules(host, state);
    LogRecord.ViewEntered entered = new LogRecord.ViewEntered(0, true);
    for (Bytes record : records) {
      LogRecord logRecord = Decoder.decode(record, LogRecord::read);
      if (logRecord instanceof LogRecord.ViewEntered later) {
        entered = later;
      } else {
        state.replay(host, logRecord);
      }
    }

    truncationPointsAtLastTick = streams.counters(ReplicaStream::provenTruncationPoint);
    checker = new MessageChecker(host.keyring(), state.ownStream().start(streamRules::onCertified));

    view = entered.view();
    normalCase = new NormalCase(host, view, state);
    Optional<ConfirmCertificate> certificate = state.confirmCertificates().forView(view);
    viewChanger = certificate.isPresent() ? null : new ViewChanger(host, view, state, checker);
    if (entered.active()) {
      normalCase.activate(certificate.orElseThrow().base().end());
    }
    enterView(checkpoints.highestView());
  }

  @Override
  public Checker<Message> checker() {
    return checker;
  }

  @Override
  public void onMessage(ReplicaId from, Message message) {
    if (message instanceof CertifiedBundle certified) {
      onBundle(certified);
    } else if (message instanceof Checkpoint checkpoint) {
      checkpoints.receive(checkpoint);
    } else if (message instanceof CheckpointCertificate certificate) {
      checkpoints.logAndApply(certificate);
    } else if (message instanceof Progress progress) {
      resender.onProgress(from, progress, view);
    } else if (message instanceof ConfirmCertificate confirmCertificate) {
      onConfirmCertificate(confirmCertificate);
    } else if (viewChanger != null && message instanceof ViewChangeEvidence evidence) {
      viewChanger.onEvidence(from, evidence);
    } else if (viewChanger != null && message instanceof Message.WantEvidence want) {
      viewChanger.onWantEvidence(from, want);
    } else if (viewChanger != null && message instanceof Confirm confirm) {
      viewChanger.onConfirm(confirm);
    }
    // Follow a checkpoint certificate of a later view at once. Its truncation points may lie past
    // VIEW-CHANGEs that this replica has not seen, and that make votes of the current view void.
    enterView(checkpoints.highestView());
    state.ownStream().requireLogged(streams.of(host.self()).provenTruncationPoint());
  }

  @Override
  public void onTick() {
    state.ownStream().onTick();
    for (ReplicaStream stream : streams.all()) {
      // Skip to a truncation point only if it was already proven a tick ago. That gives bundles in
      // transit time to arrive, and delivering them is cheaper than skipping them and catching up.
      if (stream.checkedUpTo() < truncationPointsAtLastTick.get(stream.owner().index())) {
        stream.resumeAtTruncationPoint();
      }
    }
    truncationPointsAtLastTick = streams.counters(ReplicaStream::provenTruncationPoint);
    state.ownStream().carryOver().onStable(checkpoints.stableSlot());
    announceCheckpoints();
    normalCase.fetchMissing();
    resender.onTick(view);
    if (viewChanger != null) {
      viewChanger.onTick();
    }
  }

  @Override
  public void onCheckpoint(CheckpointId checkpoint) {
    checkpoints.onOwnCheckpoint(checkpoint);
    announceCheckpoints();
  }

  @Override
  public void onSlowPathRequested(long slot) {
    normalCase.onAsked(slot);
  }

  @Override
  public void onComplaints(long firstOpenView) {
    enterView(firstOpenView);
  }

  @Override
  public StreamRules streamRules() {
    return streamRules;
  }

  @Override
  public void advance() {
    streamRules.advance();
    streams.all().forEach(this::deliverBundles);
    if (viewChanger != null) {
      viewChanger.advance().ifPresent(this::onConfirmCertificate);
    }
    // Do not become active while votes of an earlier view are queued. This replica's stream can
    // queue only one bundle, and leaving this view may need that place for this view's votes.
    if (!isActive() && !state.ownStream().hasQueued()) {
      state.confirmCertificates().forView(view).ifPresent(this::install);
    }

    normalCase.advance();
    if (checkpoints.onCommitted(normalCase.committedSlot())) {
      announceCheckpoints();
    }
  }

  @Override
  public long view() {
    return view;
  }

  @Override
  public boolean isActive() {
    return normalCase.isActive();
  }

  @Override
  public void logAgain() {
    // Only delivered bundles are logged again, so first deliver any that a replay or a new USIG
    // certificate has left in a stream's buffer.
    streams.all().forEach(this::deliverBundles);
    state.logAgain(host, view);
    host.log().write(new LogRecord.ViewEntered(view, isActive()));
  }

  /**
   * Leaves the current view and starts the view change into the given one, if that is later. The
   * caller must have proof that all views before the given one are over.
   */
  private void enterView(long laterView) {
    if (laterView > view) {
      normalCase.leave();
      view = laterView;
      normalCase = new NormalCase(host, view, state);
      viewChanger = new ViewChanger(host, view, state, checker);
      host.log().write(new LogRecord.ViewEntered(view, false));
    }
  }

  private void onConfirmCertificate(ConfirmCertificate confirmCertificate) {
    enterView(confirmCertificate.view());
    // A certificate whose base starts above this replica's stable checkpoint cannot be installed,
    // and is dropped. Peers will resend it, together with the checkpoint certificate that this
    // replica lacks.
    if (viewChanger != null
        && confirmCertificate.view() == view
        && confirmCertificate.base().start() <= checkpoints.stableSlot()) {
      viewChanger = null;
      state.confirmCertificates().add(confirmCertificate);
      state.confirmCertificates().prune(state.ownStream().lastVote(), checkpoints.stableSlot());
      host.log().write(new LogRecord.RetainedMessage(confirmCertificate));
      host.network().broadcast(confirmCertificate);
    }
  }

  /**
   * Installs the view's base and becomes active. It does nothing if batches or slots must be
   * fetched first.
   */
  private void install(ConfirmCertificate confirmCertificate) {
    if (host.historyWriter()
        .installBase(view, confirmCertificate.base(), new LogRecord.ViewEntered(view, true))) {
      normalCase.activate(confirmCertificate.base().end());
      announceCheckpoints();
    }
  }

  private void announceCheckpoints() {
    if (isActive()) {
      checkpoints.announce(view);
    }
  }

  /**
   * Passes a received bundle to its stream. If the stream holds a different bundle with the same
   * counter value, the sender's USIG has broken the uniqueness that section 2 of the MinBFT paper
   * assumes, and the alarm is raised instead.
   */
  private void onBundle(CertifiedBundle certified) {
    Bundle bundle = certified.bundle();
    ReplicaStream stream = streams.of(bundle.sender());
    CertifiedBundle existing = stream.find(bundle.counter());
    if (existing != null && !existing.bundle().equals(bundle)) {
      if (clonedCounterOwners.add(bundle.sender())) {
        host.reports()
            .raiseAlarm(
                bundle.sender() + " has certified two messages as number " + bundle.counter()
                    + " in epoch " + host.cluster().epoch()
                    + ". Its trusted counter was cloned or rolled back, which MinBFT cannot survive",
                List.of(existing, certified));
      }
      return;
    }
    if (bundle.sender().equals(host.self())) {
      state.ownStream().requireLogged(bundle.counter());
    }
    stream.offer(certified);
    deliverBundles(stream);
  }

  /**
   * Delivers all bundles of a stream that are ready. Their votes of the current view go to
   * {@code normalCase}, and their NEW-VIEWs of that view to {@code viewChanger}.
   */
  private void deliverBundles(ReplicaStream stream) {
    for (Bundle bundle; (bundle = stream.deliverNext(view, checkpoints.windowEnd())) != null; ) {
      for (StreamMessage message : bundle.messages()) {
        if (message instanceof Vote vote && vote.view() == view) {
          normalCase.onVote(stream.owner(), vote);
        } else if (viewChanger != null
            && message instanceof NewView newView
            && newView.view() == view) {
          viewChanger.onNewView(stream.owner(), newView);
        }
      }
    }
  }
}
