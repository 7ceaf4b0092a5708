package dev.tagma.internal.net;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.epoch.Handover;
import java.util.Optional;
import java.util.function.Consumer;

/**
 * Lets messages pass only between processes of one epoch. Otherwise the one that is ahead sends the
 * handovers that the other lacks, and that one hangs up.
 */
final class EpochPreamble implements Preamble {
  static final int HANDOVERS_AT_ONCE = 256;

  private final Epochs ours;
  private final Consumer<Epochs> onLater;

  /** The peer's epoch, once it has greeted. */
  private long theirs = -1;

  private Epochs learnt;

  EpochPreamble(Epochs ours, Consumer<Epochs> onLater) {
    this.ours = ours;
    this.onLater = onLater;
    learnt = ours;
  }

  @Override
  public byte[] greeting() {
    return Greeting.of(ours.current());
  }

  @Override
  public boolean take(byte[] message, Line line) {
    if (theirs < 0) {
      theirs = Greeting.check(new Decoder(message), ours.current());
      if (theirs == ours.number()) {
        return true;
      }
      ours.since(theirs).stream()
          .limit(HANDOVERS_AT_ONCE)
          .forEach(each -> line.send(each.encode()));
      line.closeSoon("it says that it is in epoch " + theirs);
    } else if (theirs > learnt.number()) {
      learnt = learnt.then(Decoder.decode(message, Handover::read), Ed25519Signatures.fastest());
      if (learnt.number() == Math.min(theirs, ours.number() + HANDOVERS_AT_ONCE)) {
        line.close("a later epoch has begun");
        // At once, before the other connections verify the same.
        onLater.accept(learnt);
      }
    }
    return false;
  }

  @Override
  public Optional<String> causeOfHangUp() {
    return 0 <= theirs && theirs < ours.number()
        ? Optional.of("it was still in epoch " + theirs)
        : Optional.empty();
  }

  @Override
  public void abandoned() {
    if (learnt.number() > ours.number()) {
      onLater.accept(learnt);
    }
  }
}
