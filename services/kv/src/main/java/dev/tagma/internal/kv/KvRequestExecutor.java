package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;

/**
 * Executes the requests that {@code KvClient} sends to the key-value service. Redis commands go to
 * {@code RedisInterpreter} instead.
 */
public final class KvRequestExecutor {
  /**
   * A scan ends its page once the keys and values that it has read add up to this many bytes.
   * Expired entries count too.
   */
  private static final int PAGE_BYTES = 1 << 20;

  private KvRequestExecutor() {}

  /** Runs a request that may write, and returns its encoded result. */
  public static Bytes execute(KvRequest request, Transaction tx) {
    if (!(request instanceof KvRequest.Steps batch)) {
      return query(request, tx);
    }
    Bytes result = runSteps(batch.steps(), tx, step -> apply(step, tx));
    int expiriesSet = 0;
    for (KvStep step : batch.steps()) {
      expiriesSet += step.setsExpiry() ? 1 : 0;
    }
    KvTable.sweep(tx, expiriesSet);
    return result;
  }

  /**
   * Returns the keys that a request expects to use. A scan, or a request that sets an expiry,
   * declares all keys and so runs alone.
   */
  public static Footprint footprint(KvRequest request) {
    if (!(request instanceof KvRequest.Steps batch)) {
      return Footprint.everything();
    }
    Footprint footprint = KvTable.SWEEP_FOOTPRINT;
    for (KvStep step : batch.steps()) {
      if (step.setsExpiry()) {
        return Footprint.everything();
      }
      footprint = KvTable.addToFootprint(footprint, step.key(), step.writes());
    }
    return footprint;
  }

  /** Runs a read-only request, and returns its encoded result. */
  public static Bytes query(KvRequest request, State state) {
    if (request instanceof KvRequest.Scan scan) {
      return encode(scan(scan, state));
    }
    List<KvStep> steps = ((KvRequest.Steps) request).steps();
    for (KvStep step : steps) {
      if (step.writes()) {
        throw new IllegalArgumentException("a query cannot write");
      }
    }
    return runSteps(steps, state, step -> read(step, state));
  }

  /**
   * Evaluates every {@code CHECK} step first, and runs the steps in order only if all checks hold.
   * Before either, it fails the request if any step names a key that the client may not reach.
   */
  private static Bytes runSteps(
      List<KvStep> steps, State state, Function<KvStep, Optional<Bytes>> runner) {
    requireAccess(state, steps);
    for (KvStep step : steps) {
      if (step.kind() == KvStep.Kind.CHECK && !value(state, step.key()).equals(step.value())) {
        return encode(new StepResults(false, List.of()));
      }
    }
    List<Optional<Bytes>> values = new ArrayList<>(steps.size());
    long bytes = 0;
    for (KvStep step : steps) {
      Optional<Bytes> value = runner.apply(step);
      values.add(value);
      // The total is checked after every step, because 10,000 reads of a large value would exhaust
      // the heap before a check at the end.
      bytes += value.orElse(Bytes.EMPTY).size();
      if (bytes > Limits.PAYLOAD_BYTES) {
        throw new IllegalArgumentException("the values together are over the limit of "
            + Limits.PAYLOAD_BYTES + " bytes; ask for fewer");
      }
    }
    return encode(new StepResults(true, values));
  }

  private static Bytes encode(Encodable result) {
    return new Encoder().value(result).toBytes();
  }

  /**
   * Returns the keys that the client may reach, or fails the request unless they include the steps'
   * keys.
   */
  private static KeyAccess requireAccess(State state, List<KvStep> steps) {
    KeyAccess access = new KeyAccess(state.client());
    if (access.reachesAllKeys()) {
      return access;
    }
    Optional<String> refusal = access.refusal(steps.stream().map(KvStep::key));
    if (refusal.isPresent()) {
      throw new SecurityException(refusal.get());
    }
    return access;
  }

  private static Optional<Bytes> read(KvStep step, State state) {
    return step.kind() == KvStep.Kind.GET ? value(state, step.key()) : Optional.empty();
  }

  private static Optional<Bytes> apply(KvStep step, Transaction tx) {
    Bytes key = step.key();
    return switch (step.kind()) {
      case CHECK, GET -> read(step, tx);
      case PUT -> {
        KvTable.put(tx, key, new KvTable.Item(step.value().orElseThrow(), expiry(step, tx)));
        yield Optional.empty();
      }
      case DELETE -> ifExists(tx, key, old -> KvTable.delete(tx, key));
      case EXPIRE ->
        ifExists(
            tx, key, old -> KvTable.put(tx, key, new KvTable.Item(old.value(), expiry(step, tx))));
      case INCREMENT -> Optional.of(increment(tx, key, step.amount()));
    };
  }

  /**
   * Applies an action to a key's entry, if the key exists. Returns the step's result: empty bytes
   * if the key existed, and otherwise no value.
   */
  private static Optional<Bytes> ifExists(State state, Bytes key, Consumer<KvTable.Item> action) {
    Optional<KvTable.Item> old = KvTable.get(state, key);
    old.ifPresent(action);
    return old.map(unused -> Bytes.EMPTY);
  }

  private static Bytes increment(Transaction tx, Bytes key, long amount) {
    KvTable.Item old = KvTable.get(tx, key).orElse(new KvTable.Item(Bytes.utf8("0"), 0));
    long number = Decimal.parse(old.value())
        .orElseThrow(() ->
            new IllegalArgumentException("the value of '" + key + "' is not a 64-bit integer"));
    Bytes value = Decimal.of(Decimal.sum(number, amount)
        .orElseThrow(() ->
            new IllegalArgumentException("the value of '" + key + "' would overflow 64 bits")));
    KvTable.put(tx, key, new KvTable.Item(value, old.expiry()));
    return value;
  }

  private static ScanResult scan(KvRequest.Scan scan, State state) {
    KeyAccess access = requireAccess(state, List.of());
    List<Map.Entry<Bytes, Bytes>> entries = new ArrayList<>();
    int examined = 0;
    long bytes = 0;
    for (Map.Entry<Bytes, Bytes> stored : access.scan(state, scan.prefix(), scan.from())) {
      Bytes key = KvTable.keyOf(stored);
      if (entries.size() == scan.limit()
          || bytes >= PAGE_BYTES
          || examined++ == KvRequest.MAX_ITEMS) {
        return new ScanResult(entries, Optional.of(key));
      }
      KvTable.Item item = KvTable.Item.decode(stored.getValue());
      bytes += key.size() + item.value().size();
      if (item.isLive(state)) {
        entries.add(Map.entry(key, item.value()));
      }
    }
    return new ScanResult(entries, Optional.empty());
  }

  private static Optional<Bytes> value(State state, Bytes key) {
    return KvTable.get(state, key).map(KvTable.Item::value);
  }

  /** Returns when a step's key is to expire, in milliseconds since 1970, or 0 for never. */
  private static long expiry(KvStep step, State state) {
    return step.amount() == 0 ? 0 : state.time().toEpochMilli() + step.amount();
  }
}
