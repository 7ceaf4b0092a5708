package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.Limits;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;

/** What the key-value service does with a request. */
public final class KvLogic {
  /** A page takes no further entry once it has this many bytes. */
  private static final int PAGE_BYTES = 1 << 20;

  private KvLogic() {}

  public static Bytes execute(KvRequest request, Transaction tx) {
    if (!(request instanceof KvRequest.Steps batch)) {
      return query(request, tx);
    }
    Bytes result = run(batch.steps(), tx, step -> apply(step, tx));
    Table.sweep(tx, batch.steps().stream().filter(Step::setsExpiry).count());
    return result;
  }

  public static Footprint footprint(KvRequest request) {
    if (!(request instanceof KvRequest.Steps batch)) {
      return Footprint.everything();
    }
    Footprint footprint = Table.SWEEP;
    for (Step step : batch.steps()) {
      if (step.setsExpiry()) {
        return Footprint.everything();
      }
      footprint = Table.using(footprint, step.key(), step.writes());
    }
    return footprint;
  }

  public static Bytes query(KvRequest request, State state) {
    if (request instanceof KvRequest.Scan scan) {
      return Bytes.of(scan(scan, state).encode());
    }
    List<Step> steps = ((KvRequest.Steps) request).steps();
    if (steps.stream().anyMatch(Step::writes)) {
      throw new IllegalArgumentException("a query cannot write");
    }
    return run(steps, state, step -> read(step, state));
  }

  private static Bytes run(List<Step> steps, State state, Function<Step, Optional<Bytes>> runner) {
    for (Step step : steps) {
      if (step.kind() == Step.Kind.CHECK && !value(state, step.key()).equals(step.value())) {
        return Bytes.of(new StepResults(false, List.of()).encode());
      }
    }
    List<Optional<Bytes>> values = new ArrayList<>(steps.size());
    long bytes = 0;
    for (Step step : steps) {
      Optional<Bytes> value = runner.apply(step);
      values.add(value);
      // Checked as it grows: ten thousand reads of a large value would not fit in the heap.
      bytes += value.orElse(Bytes.EMPTY).size();
      if (bytes > Limits.PAYLOAD_BYTES) {
        throw new IllegalArgumentException("the values together are over the limit of "
            + Limits.PAYLOAD_BYTES + " bytes; ask for fewer");
      }
    }
    return Bytes.of(new StepResults(true, values).encode());
  }

  private static Optional<Bytes> read(Step step, State state) {
    return step.kind() == Step.Kind.GET ? value(state, step.key()) : Optional.empty();
  }

  private static Optional<Bytes> apply(Step step, Transaction tx) {
    Bytes key = step.key();
    return switch (step.kind()) {
      case CHECK, GET -> read(step, tx);
      case PUT -> {
        Table.put(tx, key, new Table.Item(step.value().orElseThrow(), expiry(step, tx)));
        yield Optional.empty();
      }
      case DELETE -> ifThere(tx, key, old -> Table.delete(tx, key));
      case EXPIRE ->
        ifThere(tx, key, old -> Table.put(tx, key, new Table.Item(old.value(), expiry(step, tx))));
      case INCREMENT -> Optional.of(increment(tx, key, step.amount()));
    };
  }

  private static Optional<Bytes> ifThere(State state, Bytes key, Consumer<Table.Item> action) {
    Optional<Table.Item> old = Table.get(state, key);
    old.ifPresent(action);
    return old.map(unused -> Bytes.EMPTY);
  }

  private static Bytes increment(Transaction tx, Bytes key, long amount) {
    Table.Item old = Table.get(tx, key).orElse(new Table.Item(Bytes.utf8("0"), 0));
    long number = Decimal.parse(old.value())
        .orElseThrow(() ->
            new IllegalArgumentException("the value of '" + key + "' is not a 64-bit integer"));
    Bytes value = Decimal.of(Decimal.sum(number, amount)
        .orElseThrow(() ->
            new IllegalArgumentException("the value of '" + key + "' would overflow 64 bits")));
    Table.put(tx, key, new Table.Item(value, old.expiry()));
    return value;
  }

  private static ScanResult scan(KvRequest.Scan scan, State state) {
    List<Map.Entry<Bytes, Bytes>> entries = new ArrayList<>();
    int seen = 0;
    long bytes = 0;
    for (Map.Entry<Bytes, Bytes> stored : Table.scan(state, scan.prefix(), scan.from())) {
      Bytes key = Table.keyOf(stored);
      if (entries.size() == scan.limit() || bytes >= PAGE_BYTES || seen++ == KvRequest.MAX_ITEMS) {
        return new ScanResult(entries, Optional.of(key));
      }
      Table.Item item = Table.Item.decode(stored.getValue());
      bytes += key.size() + item.value().size();
      if (item.isLive(state)) {
        entries.add(Map.entry(key, item.value()));
      }
    }
    return new ScanResult(entries, Optional.empty());
  }

  private static Optional<Bytes> value(State state, Bytes key) {
    return Table.get(state, key).map(Table.Item::value);
  }

  private static long expiry(Step step, State state) {
    return step.amount() == 0 ? 0 : state.time().toEpochMilli() + step.amount();
  }
}
