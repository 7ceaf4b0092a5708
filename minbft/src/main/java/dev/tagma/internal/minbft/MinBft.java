package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.minbft.Message.Proof;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.LoggedRecord;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.Snapshot;
import dev.tagma.internal.usig.Ui;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.ToLongFunction;

/** MinBFT's events, each passed to the part that it concerns. The view is always the first. */
final class MinBft implements Protocol<Message> {
  private static final long VIEW = 0;

  private final Host host;
  private final Streams streams;
  private final OwnStream own;
  private final Checkpoints checkpoints;
  private final NormalCase normalCase;
  private final Resender resender;
  private final MessageChecker checker;
  private final Set<ReplicaId> cloned = new HashSet<>();
  private List<Long> provenAtLastTick;

  MinBft(Host host, List<LoggedRecord> records) {
    this.host = host;
    streams = new Streams(host.cluster());
    own = new OwnStream(host, streams.of(host.self()));
    checkpoints = new Checkpoints(host, streams, VIEW);
    normalCase = new NormalCase(host, VIEW, streams, own, checkpoints);
    resender = new Resender(host, streams, checkpoints);
    records.forEach(this::recover);
    streams.all().forEach(VoteStream::resume);
    provenAtLastTick = streams.counters(VoteStream::provenMark);
    checker = new MessageChecker(host.keyring(), own.start());
  }

  @Override
  public Checker<Message> checker() {
    return checker;
  }

  @Override
  public void onMessage(ReplicaId from, Message message) {
    if (message instanceof Certified certified) {
      onBundle(certified);
    } else if (message instanceof Message.Checkpoint checkpoint) {
      checkpoints.receive(checkpoint);
    } else if (message instanceof Proof proof) {
      checkpoints.accept(proof);
    } else if (message instanceof Message.Progress progress) {
      resender.onProgress(from, progress);
    }
    own.checkKnown(streams.of(host.self()).provenMark());
  }

  @Override
  public void onTick() {
    for (VoteStream stream : streams.all()) {
      // Bundles that are on their way get a tick to arrive, since taking them is cheaper than
      // skipping.
      if (stream.checked() < provenAtLastTick.get(stream.owner().index())) {
        stream.resume();
      }
    }
    provenAtLastTick = streams.counters(VoteStream::provenMark);
    checkpoints.announce();
    normalCase.fetchMissing();
    resender.onTick();
  }

  @Override
  public void onCertified(Ui ui) {
    own.onCertified(ui);
  }

  @Override
  public void onCheckpoint(Snapshot checkpoint) {
    checkpoints.onOwn(checkpoint);
  }

  @Override
  public void advance() {
    streams.all().forEach(this::take);
    normalCase.extend();
  }

  @Override
  public long view() {
    return VIEW;
  }

  @Override
  public long oldestNeededRecord() {
    return Math.min(
        checkpoints.oldestNeededRecord(),
        Math.min(own.oldestNeededRecord(), streams.of(primary()).oldestNeededRecord()));
  }

  private void recover(LoggedRecord record) {
    Entry entry = Decoder.decode(record.content(), Entry::read);
    if (entry instanceof Entry.Sealed sealed) {
      own.recover(new Logged<>(sealed.bundle(), record.address()), false);
    } else if (entry instanceof Entry.Kept kept && kept.message() instanceof Proof proof) {
      checkpoints.apply(new Logged<>(proof, record.address()));
    } else if (entry instanceof Entry.Kept kept && kept.message() instanceof Certified certified) {
      Bundle bundle = certified.bundle();
      streams.of(bundle.sender()).offer(new Logged<>(certified, record.address()));
      if (bundle.sender().equals(host.self())) {
        own.recover(new Logged<>(bundle, record.address()), true);
      }
    }
  }

  private void onBundle(Certified certified) {
    Bundle bundle = certified.bundle();
    VoteStream stream = streams.of(bundle.sender());
    Certified held = stream.find(bundle.counter());
    if (held != null && !held.bundle().equals(bundle)) {
      if (cloned.add(bundle.sender())) {
        host.alarm(
            bundle.sender() + " has certified two messages as number " + bundle.counter()
                + ". Its trusted counter was cloned or rolled back, which MinBFT cannot survive",
            List.of(held, certified));
      }
    } else if (bundle.sender().equals(host.self())) {
      own.checkKnown(bundle.counter());
    } else {
      stream.offer(new Logged<>(certified, Logged.NOWHERE));
      take(stream);
    }
  }

  private void take(VoteStream stream) {
    // The primary's bundles justify this replica's votes, so they are logged before those.
    ToLongFunction<Certified> log = stream.owner().equals(primary())
        ? bundle -> host.logLazily(new Entry.Kept(bundle))
        : bundle -> Logged.NOWHERE;
    for (Bundle bundle; (bundle = stream.take(normalCase::admits, log)) != null; ) {
      bundle.votes().forEach(vote -> normalCase.onVote(stream.owner(), vote));
    }
  }

  private ReplicaId primary() {
    return host.cluster().primary(VIEW);
  }
}
