package dev.tagma.internal.metrics;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.usig.UsigCertificate;

/**
 * A wrapper around a trusted counter that reports the duration of each {@link #createUi} call to
 * the metrics.
 */
public record TimedUsig(Usig usig, ReplicaMetrics metrics) implements Usig {
  @Override
  public long counter() {
    return usig.counter();
  }

  @Override
  public UsigCertificate createUi(long counter, Digest message) {
    long begun = System.nanoTime();
    UsigCertificate ui = usig.createUi(counter, message);
    metrics.onCreateUi(System.nanoTime() - begun);
    return ui;
  }

  @Override
  public boolean verifyUi(ReplicaId creator, UsigCertificate ui, Digest message) {
    return usig.verifyUi(creator, ui, message);
  }
}
