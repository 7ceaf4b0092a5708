package dev.tagma.internal.sim.workload;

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
import dev.tagma.internal.sim.engine.Scheduler;
import java.util.HashMap;
import java.util.Map;
import java.util.function.LongConsumer;

/**
 * A wrapper that makes a service's calls take simulated time. It also accepts a {@link Cost} as a
 * query, which states how long that query takes and where it fails.
 */
public final class CostlyService implements Service {
  /**
   * The first byte of an encoded {@link Cost}. No query of the wrapped service may begin with it.
   */
  private static final int TAG = 0xc0;

  /**
   * A key of 32 KiB. Reading it adds its size to a call's counted work, and takes the simulator
   * little real time.
   */
  private static final Bytes LONG_KEY = Bytes.of(new byte[32 << 10]);

  /**
   * A query that describes its own cost.
   *
   * @param id identifies the query, so that each replica can count its attempts
   * @param millis the simulated time that the query takes, before the replica's slowness is applied
   * @param counted whether the query also does work that replicas count, and so uses up its
   *     client's turn
   * @param failsOn the replicas on which the query ends in a {@link StackOverflowError}. Bit i
   *     stands for replica i
   * @param failures how many attempts fail on each of those replicas before one succeeds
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
  private final LongConsumer agreedTimeListener;
  /** How often this replica has run each failing query, by the query's id. */
  private final Map<Long, Integer> attempts = new HashMap<>();

  /**
   * Wraps the service of one replica.
   *
   * @param slowness the factor by which work takes longer on this replica than its stated time
   * @param agreedTimeListener receives the agreed time of each command, in milliseconds
   */
  public CostlyService(
      Service wrapped,
      Scheduler scheduler,
      ReplicaId replica,
      double slowness,
      LongConsumer agreedTimeListener) {
    this.wrapped = wrapped;
    this.scheduler = scheduler;
    this.replica = replica;
    this.slowness = slowness;
    this.agreedTimeListener = agreedTimeListener;
  }

  @Override
  public Bytes execute(Bytes command, Transaction tx) {
    scheduler.spend((long) (200 * slowness));
    agreedTimeListener.accept(tx.time().toEpochMilli());
    return wrapped.execute(command, tx);
  }

  @Override
  public Bytes query(Bytes query, State state) {
    if (query.isEmpty() || query.byteAt(0) != (byte) TAG) {
      return wrapped.query(query, state);
    }
    Cost cost = Decoder.decode(query, in -> in.tagged(TAG, Cost::read));
    scheduler.spend((long) (1000 * cost.millis() * slowness));
    // At 8 reads for each millisecond, a query of about 100 ms uses up the work of one turn.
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
