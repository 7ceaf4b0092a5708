package dev.tagma.internal.sim;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Operation;
import java.util.HashMap;
import java.util.Map;
import java.util.function.LongConsumer;

/** Wraps a service, so that its calls take simulated time. A query can name what it is to cost. */
public final class CostlyService implements Service {
  /** No query of the wrapped service begins with this. */
  private static final int TAG = 0xc0;

  /** Each get of this key counts as that much work, and costs the simulator little. */
  private static final Bytes LONG_KEY = Bytes.of(new byte[32 << 10]);

  /**
   * What a query costs.
   *
   * @param counted whether the work is of a kind that replicas count, and ends its client's turn
   * @param failsOn the replicas, a bit for each id, on which it ends in an error of the JVM
   * @param failures how often it fails on each of those before it succeeds there
   */
  public record Cost(long id, long millis, boolean counted, long failsOn, int failures)
      implements Encodable {
    public static final long ALL_REPLICAS = (1L << Limits.REPLICAS) - 1;
    public static final int ALWAYS = Integer.MAX_VALUE;

    public static Cost of(long millis, boolean counted) {
      return new Cost(0, millis, counted, 0, 0);
    }

    static Cost read(Decoder in) {
      return new Cost(in.number(), in.number(), in.flag(), in.number(), in.upTo(ALWAYS));
    }

    public Operation toQuery() {
      return new Operation(Operation.Kind.QUERY, Bytes.of(encode()));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(TAG).number(id).number(millis).flag(counted).number(failsOn).number(failures);
    }
  }

  private final Service wrapped;
  private final Scheduler scheduler;
  private final ReplicaId replica;
  private final double slowness;
  private final LongConsumer onTime;
  private final Map<Long, Integer> attempts = new HashMap<>();

  /**
   * Makes one replica's.
   *
   * @param slowness how many times longer than stated the work takes on this replica
   * @param onTime is given the agreed time of each command
   */
  public CostlyService(
      Service wrapped,
      Scheduler scheduler,
      ReplicaId replica,
      double slowness,
      LongConsumer onTime) {
    this.wrapped = wrapped;
    this.scheduler = scheduler;
    this.replica = replica;
    this.slowness = slowness;
    this.onTime = onTime;
  }

  @Override
  public Bytes execute(Bytes command, Transaction tx) {
    scheduler.spend((long) (200 * slowness));
    onTime.accept(tx.time().toEpochMilli());
    return wrapped.execute(command, tx);
  }

  @Override
  public Bytes query(Bytes query, State state) {
    if (query.isEmpty() || query.byteAt(0) != (byte) TAG) {
      return wrapped.query(query, state);
    }
    Cost cost = Decoder.decode(query, in -> in.tagged(TAG, Cost::read));
    scheduler.spend((long) (1000 * cost.millis() * slowness));
    // A turn's work stands for about 100 ms.
    for (int i = 0; cost.counted() && i < 8 * Math.min(cost.millis(), 120); i++) {
      state.get(LONG_KEY);
    }
    if ((cost.failsOn() >> replica.index() & 1) == 1
        && attempts.merge(cost.id(), 1, Integer::sum) <= cost.failures()) {
      throw new StackOverflowError();
    }
    return Bytes.EMPTY;
  }
}
