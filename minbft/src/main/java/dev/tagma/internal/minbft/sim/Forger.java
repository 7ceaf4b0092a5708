package dev.tagma.internal.minbft.sim;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Bundle;
import dev.tagma.internal.minbft.Evidence;
import dev.tagma.internal.minbft.Header;
import dev.tagma.internal.minbft.Header.Commit;
import dev.tagma.internal.minbft.Header.NewView;
import dev.tagma.internal.minbft.Header.Prepare;
import dev.tagma.internal.minbft.Header.ViewChange;
import dev.tagma.internal.minbft.Header.Vote;
import dev.tagma.internal.minbft.Message;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.minbft.Message.Checkpoint;
import dev.tagma.internal.minbft.Message.Claim;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.Confirmed;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.sim.ProtocolKit;
import dev.tagma.internal.sim.Scheduler;
import dev.tagma.internal.usig.Ui;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * A faulty MinBFT replica's lies. It shifts, omits, repeats and inserts headers before it has them
 * certified, withholds bundles, signs false CHECKPOINTs and CONFIRMs, and edits its evidence. The
 * one thing that it cannot do is certify two bundles as one number.
 */
final class Forger {
  private static final int REMEMBERED = 40;

  private final ProtocolKit.Loot loot;
  private final Cluster cluster;
  private final Scheduler scheduler;
  private final EvidenceForger evidence;
  private final List<Certified> stream = new ArrayList<>();
  private final List<Header> heard = new ArrayList<>();

  /** How many of the bundles that its counter has certified, in any epoch, it has looked at. */
  private int known;

  /**
   * Each of these is 0 in some runs: a lie in the stream can end the replica's say, and leave no
   * room for others.
   */
  private final double inStream;

  private final double outOfStream;
  private final double withholding;

  Forger(ProtocolKit.Loot loot) {
    this.loot = loot;
    cluster = loot.keyring().cluster();
    scheduler = loot.scheduler();
    evidence = new EvidenceForger(loot, stream);
    inStream = scheduler.pick(List.of(0.0, 0.01, 0.05, 0.2));
    outOfStream = scheduler.pick(List.of(0.0, 0.1, 0.5));
    withholding = scheduler.pick(List.of(0.0, 0.0, 0.3, 0.7));
  }

  /** Returns its stream, which takes in what a twin goes on certifying in an earlier epoch. */
  List<Certified> stream() {
    long start = cluster.member(loot.id()).usigStart();
    while (loot.usig().counter() < start) {
      spend(List.of(new Header.Earlier(0, cluster.digest())));
    }
    while (known < loot.certified().size()) {
      Certified any = (Certified) loot.certified().get(known++);
      if (any.bundle().counter() > start
          && any.bundle().headers().get(0) instanceof Header.Earlier earlier
          && earlier.epoch() < cluster.epoch()) {
        stream.add(any);
      }
    }
    return stream;
  }

  void overhear(Message message) {
    evidence.overhear(message);
    if (message instanceof Certified certified) {
      heard.addAll(certified.bundle().headers());
      heard.subList(0, Math.max(0, heard.size() - REMEMBERED)).clear();
    }
  }

  /** Certifies one or more bundles, in place of the one that a correct replica would. */
  List<Certified> certify(List<Header> honest) {
    List<Header> headers = new ArrayList<>(honest);
    int first = stream().size();
    heard.addAll(honest);
    if (scheduler.chance(inStream)
        || (!(honest.get(0) instanceof Vote) && scheduler.chance(outOfStream))) {
      int index = scheduler.random().nextInt(headers.size());
      Header chosen = headers.get(index);
      switch (scheduler.random().nextInt(6)) {
        case 0 -> headers.set(index, shift(chosen));
        case 1 -> headers.set(index, scheduler.pick(heard));
        case 2 -> add(List.of(shift(chosen)));
        case 3 -> add(List.of(new ViewChange(chosen.view() + 1)));
        case 4 -> Collections.reverse(headers);
        default -> {
          add(headers);
          headers = List.of(shift(scheduler.pick(heard)));
        }
      }
    }
    add(headers);
    return List.copyOf(stream.subList(first, stream.size()));
  }

  /** Returns what to send to one replica in place of a message. */
  List<Message> forge(Message honest) {
    if (scheduler.chance(withholding) && !(honest instanceof Progress)) {
      return List.of();
    }
    if (honest instanceof Evidence real
        && real.sender().equals(loot.id())
        && scheduler.chance(0.7)) {
      return List.of(evidence.forge(real.view()).orElse(real));
    }
    if (!scheduler.chance(outOfStream)) {
      return List.of(honest);
    }
    if (honest instanceof Checkpoint checkpoint) {
      return List.of(forge(checkpoint.claim()).sign(loot.keyring()));
    }
    if (honest instanceof Confirm confirm) {
      return List.of(Confirm.sign(loot.keyring(), loot.id(), shift(confirm.base())));
    }
    if (honest instanceof Confirmed confirmed) {
      return List.of(new Confirmed(
          confirmed.view(), confirmed.base().above(Long.MAX_VALUE), confirmed.confirms()));
    }
    if (honest instanceof Progress progress) {
      return List.of(new Progress(0, 0, shift(progress.checked()), shift(progress.proven())));
    }
    return List.of(honest);
  }

  /**
   * Returns what it sends unasked: evidence for whichever VIEW-CHANGE of this view it once
   * certified.
   */
  List<Message> improvise(long view) {
    return scheduler.chance(0.2)
        ? evidence.forge(view).<List<Message>>map(List::of).orElse(List.of())
        : List.of();
  }

  private void add(List<Header> headers) {
    if (headers.size() > 1 && !headers.stream().allMatch(Vote.class::isInstance)) {
      headers.forEach(header -> add(List.of(header)));
      return;
    }
    stream.add(spend(List.copyOf(headers)));
  }

  private Certified spend(List<Header> headers) {
    Bundle bundle = new Bundle(loot.id(), loot.usig().counter() + 1, headers);
    Ui ui = loot.usig().createUi(bundle.counter(), bundle.digest(cluster));
    loot.certified().add(new Certified(bundle.inLaterEpochs(cluster.epoch()), ui));
    return new Certified(bundle, ui);
  }

  private Claim forge(Claim claim) {
    Snapshot real = claim.snapshot();
    Snapshot snapshot =
        scheduler.chance(0.2) ? new Snapshot(real.slot(), real.history(), real.history()) : real;
    return new Claim(
        loot.id(),
        scheduler.chance(0.2) ? shift(claim.view()) : claim.view(),
        snapshot,
        shift(claim.marks()));
  }

  private Header shift(Header header) {
    if (header instanceof Prepare prepare && scheduler.chance(0.7)) {
      return new Prepare(shift(prepare.position()), prepare.batch());
    }
    if (header instanceof Vote vote) {
      return new Commit(shift(vote.position()));
    }
    if (header instanceof NewView newView) {
      List<Digest> named = new ArrayList<>(newView.evidence());
      named.set(
          scheduler.random().nextInt(named.size()),
          evidence.anyOther(newView.view()).orElse(named.get(0)));
      return new NewView(newView.view(), named);
    }
    return new ViewChange(shift(header.view()));
  }

  private Position shift(Position real) {
    return scheduler.shift(real);
  }

  private List<Long> shift(List<Long> counters) {
    return counters.stream()
        .map(counter -> scheduler.chance(0.3) ? counter + 1_000 : shift(counter))
        .toList();
  }

  private long shift(long number) {
    return scheduler.shift(number);
  }
}
