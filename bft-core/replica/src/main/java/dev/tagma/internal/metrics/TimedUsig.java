package dev.tagma.internal.metrics;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.usig.Ui;
import dev.tagma.internal.usig.Usig;

/** A counter whose calls for a UI are measured. */
public record TimedUsig(Usig usig, Meters meters) implements Usig {
  @Override
  public long counter() {
    return usig.counter();
  }

  @Override
  public Ui createUi(long counter, Digest message) {
    long begun = System.nanoTime();
    Ui ui = usig.createUi(counter, message);
    meters.onUi(System.nanoTime() - begun);
    return ui;
  }

  @Override
  public boolean verifyUi(ReplicaId creator, Ui ui, Digest message) {
    return usig.verifyUi(creator, ui, message);
  }
}
