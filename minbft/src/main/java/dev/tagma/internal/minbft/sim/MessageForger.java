package dev.tagma.internal.minbft.sim;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Bundle;
import dev.tagma.internal.minbft.Message;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.Message.Checkpoint;
import dev.tagma.internal.minbft.Message.CheckpointStatement;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.ConfirmCertificate;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.minbft.StreamMessage;
import dev.tagma.internal.minbft.StreamMessage.Commit;
import dev.tagma.internal.minbft.StreamMessage.NewView;
import dev.tagma.internal.minbft.StreamMessage.Prepare;
import dev.tagma.internal.minbft.StreamMessage.ViewChange;
import dev.tagma.internal.minbft.StreamMessage.Vote;
import dev.tagma.internal.minbft.ViewChangeEvidence;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.protocol.ProtocolKit;
import dev.tagma.internal.usig.UsigCertificate;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * Forges the messages of a Byzantine MinBFT replica in the simulator. It alters, omits, repeats and
 * inserts stream messages before it has them certified, withholds messages, signs false CHECKPOINTs
 * and CONFIRMs, and edits its view-change evidence. The one thing that it cannot do is certify two
 * bundles with one counter value.
 */
final class MessageForger {
  private static final int REMEMBERED_MESSAGES = 40;

  private final ProtocolKit.StolenCredentials credentials;
  private final ClusterConfig cluster;
  private final Scheduler scheduler;
  private final EvidenceForger evidenceForger;
  private final List<CertifiedBundle> stream = new ArrayList<>();
  /** Recent stream messages, both received and this replica's own, as material for forgeries. */
  private final List<StreamMessage> recentMessages = new ArrayList<>();

  /**
   * How many of the bundles that this replica's counter has certified, in any epoch,
   * {@link #stream()} has already examined.
   */
  private int examinedBundles;

  /**
   * The probability of forging any bundle. Each of the three rates is 0 in some runs, because one
   * forged bundle can make peers ignore the rest of the stream, and the other kinds of forgery
   * would then go untested.
   */
  private final double bundleForgeryRate;

  /**
   * The probability of forging a message outside the stream, and a further chance of forging a
   * bundle that is not one of votes.
   */
  private final double otherForgeryRate;
  /** The probability of not sending a message to a peer. Progress reports are always sent. */
  private final double withholdingRate;

  MessageForger(ProtocolKit.StolenCredentials credentials) {
    this.credentials = credentials;
    cluster = credentials.keyring().cluster();
    scheduler = credentials.scheduler();
    evidenceForger = new EvidenceForger(credentials, stream);
    bundleForgeryRate = scheduler.pick(List.of(0.0, 0.01, 0.05, 0.2));
    otherForgeryRate = scheduler.pick(List.of(0.0, 0.1, 0.5));
    withholdingRate = scheduler.pick(List.of(0.0, 0.0, 0.3, 0.7));
  }

  /**
   * Returns this replica's stream in the current epoch. It first advances the counter to the
   * epoch's start value, and adds placeholders for the bundles that a twin still running in an
   * earlier epoch has certified with the same counter.
   */
  List<CertifiedBundle> stream() {
    long start = cluster.member(credentials.id()).usigStart();
    while (credentials.usig().counter() < start) {
      certifyNext(List.of(new StreamMessage.Placeholder(0, cluster.digest())));
    }
    while (examinedBundles < credentials.certified().size()) {
      CertifiedBundle any = (CertifiedBundle) credentials.certified().get(examinedBundles++);
      if (any.bundle().counter() > start
          && any.bundle().messages().get(0) instanceof StreamMessage.Placeholder placeholder
          && placeholder.epoch() < cluster.epoch()) {
        stream.add(any);
      }
    }
    return stream;
  }

  /** Remembers a received message as material for forgeries. */
  void observe(Message message) {
    evidenceForger.observe(message);
    if (message instanceof CertifiedBundle certified) {
      recentMessages.addAll(certified.bundle().messages());
      recentMessages
          .subList(0, Math.max(0, recentMessages.size() - REMEMBERED_MESSAGES))
          .clear();
    }
  }

  /**
   * Certifies and returns one or more bundles, possibly forged, in place of the bundle of these
   * messages that a correct replica would certify.
   */
  List<CertifiedBundle> certify(List<StreamMessage> original) {
    List<StreamMessage> messages = new ArrayList<>(original);
    int first = stream().size();
    recentMessages.addAll(original);
    if (scheduler.chance(bundleForgeryRate)
        || (!(original.get(0) instanceof Vote) && scheduler.chance(otherForgeryRate))) {
      int index = scheduler.random().nextInt(messages.size());
      StreamMessage chosen = messages.get(index);
      switch (scheduler.random().nextInt(6)) {
        case 0 -> messages.set(index, perturb(chosen));
        case 1 -> messages.set(index, scheduler.pick(recentMessages));
        case 2 -> add(List.of(perturb(chosen)));
        case 3 -> add(List.of(new ViewChange(chosen.view() + 1)));
        case 4 -> Collections.reverse(messages);
        default -> {
          add(messages);
          messages = List.of(perturb(scheduler.pick(recentMessages)));
        }
      }
    }
    add(messages);
    return List.copyOf(stream.subList(first, stream.size()));
  }

  /**
   * Returns what to send to one replica in place of a message: the message itself, a forgery, or
   * nothing.
   */
  List<Message> forge(Message original) {
    if (scheduler.chance(withholdingRate) && !(original instanceof Progress)) {
      return List.of();
    }
    if (original instanceof ViewChangeEvidence real
        && real.sender().equals(credentials.id())
        && scheduler.chance(0.7)) {
      return List.of(evidenceForger.forge(real.view()).orElse(real));
    }
    if (!scheduler.chance(otherForgeryRate)) {
      return List.of(original);
    }
    if (original instanceof Checkpoint checkpoint) {
      return List.of(forge(checkpoint.statement()).sign(credentials.keyring()));
    }
    if (original instanceof Confirm confirm) {
      return List.of(
          Confirm.sign(credentials.keyring(), credentials.id(), perturb(confirm.base())));
    }
    if (original instanceof ConfirmCertificate confirmCertificate) {
      return List.of(new ConfirmCertificate(
          confirmCertificate.view(),
          confirmCertificate.base().above(Long.MAX_VALUE),
          confirmCertificate.confirms()));
    }
    if (original instanceof Progress progress) {
      return List.of(new Progress(
          0, 0, perturb(progress.checkedUpTo()), perturb(progress.provenTruncationPoints())));
    }
    return List.of(original);
  }

  /**
   * Returns the messages to send unasked at a tick. Now and then that is forged evidence for one of
   * the VIEW-CHANGEs that this replica has certified for the view.
   */
  List<Message> unsolicitedMessages(long view) {
    return scheduler.chance(0.2)
        ? evidenceForger.forge(view).<List<Message>>map(List::of).orElse(List.of())
        : List.of();
  }

  /**
   * Adds messages to the stream, as one bundle if they may share one, and otherwise as a bundle
   * each.
   */
  private void add(List<StreamMessage> messages) {
    if (messages.size() > 1 && !messages.stream().allMatch(Vote.class::isInstance)) {
      messages.forEach(message -> add(List.of(message)));
      return;
    }
    stream.add(certifyNext(List.copyOf(messages)));
  }

  /**
   * Certifies a bundle with the next counter value, and records its placeholder for later epochs.
   */
  private CertifiedBundle certifyNext(List<StreamMessage> messages) {
    Bundle bundle = new Bundle(credentials.id(), credentials.usig().counter() + 1, messages);
    UsigCertificate ui = credentials.usig().createUi(bundle.counter(), bundle.digest(cluster));
    credentials.certified().add(new CertifiedBundle(bundle.asPlaceholder(cluster.epoch()), ui));
    return new CertifiedBundle(bundle, ui);
  }

  private CheckpointStatement forge(CheckpointStatement statement) {
    CheckpointId real = statement.checkpointId();
    CheckpointId checkpointId = scheduler.chance(0.2)
        ? new CheckpointId(real.slot(), real.history(), real.history())
        : real;
    return new CheckpointStatement(
        credentials.id(),
        scheduler.chance(0.2) ? perturb(statement.view()) : statement.view(),
        checkpointId,
        perturb(statement.truncationPoints()));
  }

  /** Returns a slightly wrong variant of a stream message. */
  private StreamMessage perturb(StreamMessage message) {
    if (message instanceof Prepare prepare && scheduler.chance(0.7)) {
      return new Prepare(perturb(prepare.position()), prepare.batch());
    }
    if (message instanceof Vote vote) {
      return new Commit(perturb(vote.position()));
    }
    if (message instanceof NewView newView) {
      List<Digest> named = new ArrayList<>(newView.evidence());
      named.set(
          scheduler.random().nextInt(named.size()),
          evidenceForger.anyObservedDigest(newView.view()).orElse(named.get(0)));
      return new NewView(newView.view(), named);
    }
    return new ViewChange(perturb(message.view()));
  }

  private Position perturb(Position real) {
    return scheduler.perturb(real);
  }

  private List<Long> perturb(List<Long> counters) {
    return counters.stream()
        .map(counter -> scheduler.chance(0.3) ? counter + 1_000 : perturb(counter))
        .toList();
  }

  private long perturb(long number) {
    return scheduler.perturb(number);
  }
}
