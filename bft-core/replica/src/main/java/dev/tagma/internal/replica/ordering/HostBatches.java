package dev.tagma.internal.replica.ordering;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.ProtocolBatches;
import dev.tagma.internal.protocol.ProtocolReports;
import dev.tagma.internal.replica.time.BatchClock;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Gives a protocol the batches that peers have sent, and fetches and logs batches for it. */
final class HostBatches implements ProtocolBatches {
  private final BatchExchange exchange;
  private final ViewInstaller viewInstaller;
  private final BatchClock clock;
  private final ProtocolReports reports;

  HostBatches(
      BatchExchange exchange,
      ViewInstaller viewInstaller,
      BatchClock clock,
      ProtocolReports reports) {
    this.exchange = exchange;
    this.viewInstaller = viewInstaller;
    this.clock = clock;
    this.reports = reports;
  }

  @Override
  public @Nullable Batch received(Digest digest) {
    return exchange.receivedBatch(digest);
  }

  @Override
  public void fetch(List<Digest> digests) {
    exchange.want(digests);
  }

  @Override
  public long maxTime() {
    return clock.latest();
  }

  @Override
  public boolean isTimely(Batch batch, ReplicaId primary, BooleanSupplier acceptedByEnough) {
    if (batch.time() <= maxTime() || acceptedByEnough.getAsBoolean()) {
      return true;
    }
    reports.warn(primary + "'s clock is more than " + Host.SKEW_MILLIS / 1000
        + " s ahead of this replica's, which delays requests");
    return false;
  }

  @Override
  public OptionalLong log(HistorySegment segment) {
    return viewInstaller.logBatches(segment);
  }
}
