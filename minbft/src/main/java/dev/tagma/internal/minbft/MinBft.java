package dev.tagma.internal.minbft;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.minbft.Header.NewView;
import dev.tagma.internal.minbft.Header.Vote;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.minbft.Message.Checkpoint;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.Confirmed;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.minbft.Message.Proof;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.usig.Ui;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * MinBFT's events, each passed to the part that it concerns, and the steps from one view to the
 * next.
 */
final class MinBft implements Protocol<Message> {
  private final Host host;
  private final Memory memory;
  private final Streams streams;
  private final Checkpoints checkpoints;
  private final Resender resender;
  private final MessageChecker checker;
  private final Set<ReplicaId> cloned = new HashSet<>();
  private List<Long> provenAtLastTick;
  private long view;
  private NormalCase normalCase;

  /** What waits for the counter to be free. */
  private Header.@Nullable NewKey newKey;

  /** Null once the view's confirm certificate is held. */
  private @Nullable ViewChanger changer;

  MinBft(Host host, List<Bytes> records) {
    this.host = host;
    memory = Memory.empty(host);
    streams = memory.streams();
    checkpoints = memory.checkpoints();
    resender = new Resender(host, memory);
    Entry.Entered entered = new Entry.Entered(0, true);
    for (Bytes record : records) {
      Entry entry = Decoder.decode(record, Entry::read);
      if (entry instanceof Entry.Entered later) {
        entered = later;
      } else {
        memory.recover(host, entry);
      }
    }

    provenAtLastTick = streams.counters(ReplicaStream::provenMark);
    checker = new MessageChecker(host.keyring(), memory.own().start());

    view = entered.view();
    normalCase = new NormalCase(host, view, memory);
    Optional<Confirmed> certificate = memory.certificates().of(view);
    changer = certificate.isPresent() ? null : new ViewChanger(host, view, memory, checker);
    if (entered.active()) {
      normalCase.activate(certificate.orElseThrow().base().end());
    }
    enter(checkpoints.highestView());
  }

  @Override
  public Checker<Message> checker() {
    return checker;
  }

  @Override
  public void onMessage(ReplicaId from, Message message) {
    if (message instanceof Certified certified) {
      onBundle(certified);
    } else if (message instanceof Checkpoint checkpoint) {
      checkpoints.receive(checkpoint);
    } else if (message instanceof Proof proof) {
      checkpoints.accept(proof);
    } else if (message instanceof Progress progress) {
      resender.onProgress(from, progress, view);
    } else if (message instanceof Confirmed confirmed) {
      onConfirmed(confirmed);
    } else if (changer != null && message instanceof Evidence evidence) {
      changer.onEvidence(from, evidence);
    } else if (changer != null && message instanceof Message.WantEvidence want) {
      changer.onWant(from, want);
    } else if (changer != null && message instanceof Confirm confirm) {
      changer.onConfirm(confirm);
    }
    // At once: a mark of a later view may have passed VIEW-CHANGEs that void this view's votes.
    enter(checkpoints.highestView());
    memory.own().checkKnown(streams.of(host.self()).provenMark());
  }

  @Override
  public void onTick() {
    for (ReplicaStream stream : streams.all()) {
      // Bundles that are on their way get a tick to arrive, since taking them is cheaper than
      // skipping.
      if (stream.checked() < provenAtLastTick.get(stream.owner().index())) {
        stream.resume();
      }
    }
    provenAtLastTick = streams.counters(ReplicaStream::provenMark);
    memory.own().bequest().onStable(checkpoints.stableSlot());
    announce();
    normalCase.fetchMissing();
    resender.onTick(view);
    host.reportStreamBytes(streams.of(host.self()).bytes());
    if (changer != null) {
      changer.onTick();
    }
  }

  @Override
  public void onCertified(Ui ui) {
    memory.own().onCertified(ui);
  }

  @Override
  public void onCheckpoint(Snapshot checkpoint) {
    checkpoints.onOwn(checkpoint);
    announce();
  }

  @Override
  public void onAsked(long slot) {
    normalCase.onAsked(slot);
  }

  @Override
  public void onComplaints(long firstOpenView) {
    enter(firstOpenView);
  }

  @Override
  public List<Long> holdCounters(long lastSlot) {
    long own = memory.own().certified();
    host.log(memory.own().bequest().promise(new Entry.Held(own, lastSlot)));
    return streams.counters(stream ->
        stream.owner().equals(host.self()) ? own : Math.max(stream.checked(), stream.provenMark()));
  }

  @Override
  public boolean certifyInStream(Digest renewal) {
    newKey = new Header.NewKey(host.cluster().epoch(), renewal);
    return true;
  }

  @Override
  public void advance() {
    if (newKey != null && memory.own().isFree()) {
      memory.own().seal(List.of(newKey));
      newKey = null;
    }
    streams.all().forEach(this::take);
    if (changer != null) {
      changer.advance().ifPresent(this::onConfirmed);
    }
    // With votes of the last view still waiting, there would be no room for this one's when it
    // ends.
    if (!isActive() && !memory.own().hasQueued()) {
      memory.certificates().of(view).ifPresent(this::install);
    }

    normalCase.advance();
    if (checkpoints.onCommitted(normalCase.committed())) {
      announce();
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
    // Only what has been taken is logged, and a recovery or a UI may have left something waiting.
    streams.all().forEach(this::take);
    memory.logAgain(host, view);
    host.log(new Entry.Entered(view, isActive()));
  }

  /** Leaves the view for a later one. The caller has evidence that all before that one are over. */
  private void enter(long later) {
    if (later > view) {
      normalCase.leave();
      view = later;
      normalCase = new NormalCase(host, view, memory);
      changer = new ViewChanger(host, view, memory, checker);
      host.log(new Entry.Entered(view, false));
    }
  }

  private void onConfirmed(Confirmed confirmed) {
    enter(confirmed.view());
    // One whose batches begin above the stable checkpoint is resent, and with it the checkpoint.
    if (changer != null
        && confirmed.view() == view
        && confirmed.base().start() <= checkpoints.stableSlot()) {
      changer = null;
      memory.certificates().add(confirmed);
      memory.certificates().prune(memory.own().lastVote(), checkpoints.stableSlot());
      host.log(new Entry.Kept(confirmed));
      host.broadcast(confirmed);
    }
  }

  private void install(Confirmed confirmed) {
    if (host.install(confirmed.base(), new Entry.Entered(view, true))) {
      normalCase.activate(confirmed.base().end());
      announce();
    }
  }

  private void announce() {
    if (isActive()) {
      checkpoints.announce(view);
    }
  }

  private void onBundle(Certified certified) {
    Bundle bundle = certified.bundle();
    ReplicaStream stream = streams.of(bundle.sender());
    Certified held = stream.find(bundle.counter());
    if (held != null && !held.bundle().equals(bundle)) {
      if (cloned.add(bundle.sender())) {
        host.alarm(
            bundle.sender() + " has certified two messages as number " + bundle.counter()
                + " in epoch " + host.cluster().epoch()
                + ". Its trusted counter was cloned or rolled back, which MinBFT cannot survive",
            List.of(held, certified));
      }
      return;
    }
    if (bundle.sender().equals(host.self())) {
      memory.own().checkKnown(bundle.counter());
    }
    stream.offer(certified);
    take(stream);
  }

  private void take(ReplicaStream stream) {
    for (Bundle bundle; (bundle = stream.take(view, checkpoints.windowEnd())) != null; ) {
      for (Header header : bundle.headers()) {
        if (header instanceof Vote vote && vote.view() == view) {
          normalCase.onVote(stream.owner(), vote);
        } else if (changer != null && header instanceof NewView newView && newView.view() == view) {
          changer.onNewView(stream.owner(), newView);
        }
      }
    }
  }
}
